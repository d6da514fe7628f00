#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <future>
#include <optional>
#include <thread>

#include "loops/poisoned_places.h"
#include "loops/traffic.h"

namespace perftest {

// The target of plain UC writes gets no completions. So it poisons the last bytes of each place
// that they land in, and a thread looks now and then whether those have been overwritten.
class WriteWatcher {
 public:
  WriteWatcher(const LoopContext& context, const StreamConfig& round);
  WriteWatcher(const WriteWatcher&) = delete;
  WriteWatcher& operator=(const WriteWatcher&) = delete;
  ~WriteWatcher() { stop_watching(); }

  // Waits for the sender's end and for its last messages, and then asks for closing writes. It
  // calls `nap` whenever it waits.
  using Nap = std::function<void()>;
  void finish(const Nap& nap);

  [[nodiscard]] std::uint64_t changes_seen() const { return changes_; }
  [[nodiscard]] std::uint64_t unreached_qps() const { return unreached_qps_; }

 private:
  void watch(const std::future<void>& over);
  void stop_watching();
  bool look();
  void await_closing_writes(const Nap& nap);

  LoopContext context_;
  Duration straggler_time_;
  std::uint32_t poisoned_bytes_;
  std::optional<PoisonedPlaces> places_;
  std::atomic<std::uint64_t> changes_ = 0;
  std::uint64_t unreached_qps_ = 0;
  std::promise<void> over_;
  std::thread thread_;
};

}  // namespace perftest
