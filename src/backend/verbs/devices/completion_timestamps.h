#pragma once

#include <infiniband/verbs.h>

#include <cstdint>

namespace perftest {

// A device's timestamps of completions. Only ages are taken from them, so its clock need not agree
// with ours, and cannot drift from it.
class CompletionTimestamps {
 public:
  CompletionTimestamps() = default;
  CompletionTimestamps(const CompletionTimestamps&) = delete;
  CompletionTimestamps& operator=(const CompletionTimestamps&) = delete;
  virtual ~CompletionTimestamps() = default;

  // As ibv_poll_cq for one completion, on a queue that was made with CqOptions::has_timestamps.
  [[nodiscard]] virtual int poll(ibv_cq* cq, ibv_wc& completion) = 0;
  // Of the last that was polled, in seconds. It reads the device's clock.
  [[nodiscard]] virtual double age() = 0;
};

}  // namespace perftest
