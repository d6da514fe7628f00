#pragma once

#include "control/channel.h"
#include "parameters/plan.h"

namespace perftest {

// On every address of the family, as perftest listens, or on --bind_source_ip.
class Listener {
 public:
  explicit Listener(const Control& control);

  // Waits without a deadline.
  [[nodiscard]] Channel accept(const Stop& stop) const;

 private:
  Descriptor socket_;
};

// Keeps trying until the timeout, so the server may start late.
[[nodiscard]] Channel dial(const Control& control, const Stop& stop);

}  // namespace perftest
