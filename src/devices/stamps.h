#pragma once

#include <infiniband/verbs.h>

#include <cstdint>

namespace perftest {

// A device's timestamps of completions. Only ages are taken from them, so its clock need not agree
// with ours, and cannot drift from it.
class Stamps {
 public:
  Stamps() = default;
  Stamps(const Stamps&) = delete;
  Stamps& operator=(const Stamps&) = delete;
  virtual ~Stamps() = default;

  // As ibv_poll_cq for one completion, on a queue that was made with CqPlace::is_stamped.
  [[nodiscard]] virtual int poll(ibv_cq* cq, ibv_wc& completion) = 0;
  // Of the last that was polled, in seconds. It reads the device's clock.
  [[nodiscard]] virtual double age() = 0;
};

}  // namespace perftest
