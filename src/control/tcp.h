#pragma once

#include <cstdint>
#include <string>

#include "control/channel.h"

namespace perftest {

// On every IPv4 address, as perftest listens.
class Listener {
 public:
  explicit Listener(std::uint16_t port);

  // Waits without a deadline.
  [[nodiscard]] Channel accept(const Stop& stop) const;

 private:
  Descriptor socket_;
};

// Keeps trying for `patience`, so the server may start late.
[[nodiscard]] Channel dial(const std::string& host, std::uint16_t port, Duration patience,
                           const Stop& stop);

}  // namespace perftest
