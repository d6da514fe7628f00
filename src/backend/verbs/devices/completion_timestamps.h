#pragma once

#include <infiniband/verbs.h>

#include <boost/core/noncopyable.hpp>
#include <cstdint>

namespace perftest {

// A device's completion timestamps. They are used only to compute ages, so the device's clock need
// not be synchronised with the host's.
class CompletionTimestamps : boost::noncopyable {
 public:
  virtual ~CompletionTimestamps() = default;

  // Polls one completion, like ibv_poll_cq. The CQ must have CqOptions::has_timestamps.
  [[nodiscard]] virtual int poll(ibv_cq* cq, ibv_wc& completion) = 0;
  // Returns the age in seconds of the last polled completion. It reads the device's clock.
  [[nodiscard]] virtual double age() = 0;
};

}  // namespace perftest
