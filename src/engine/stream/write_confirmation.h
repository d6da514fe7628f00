#pragma once

#include <atomic>
#include <boost/core/noncopyable.hpp>
#include <cstdint>
#include <functional>
#include <future>
#include <optional>
#include <span>
#include <thread>

#include "engine/loop.h"
#include "engine/stream/poisoned_places.h"
#include "engine/stream_config.h"

namespace perftest {

// Finds out whether plain UC writes arrive, although their target gets no completions.
//
// The target poisons the last bytes of each place that the writes go to, and a thread looks now and
// then whether those have been overwritten. After the round the target asks for closing writes, one
// on every QP, which show which QPs still have a path.
class WriteConfirmation : boost::noncopyable {
 public:
  // Writes so many bytes to the start of the peer's buffer on every QP, and waits until they leave.
  using WriteOnEveryQp = std::function<void(std::uint32_t bytes)>;

  WriteConfirmation(const LoopContext& context, const StreamConfig& config,
                    std::span<const QpBuffers> buffers, WriteOnEveryQp write);
  ~WriteConfirmation() { stop_watching(); }

  // Both ends call this once this side's own writes have ended.
  void run();
  void add_to(SideCounts& counts) const;

 private:
  void watch(const std::future<void>& over);
  void stop_watching();
  bool look();
  void await_last_writes();
  void await_closing_writes();
  // Sleeps for a moment. With traffic both ways, each side must answer the other while it waits.
  void answer_and_sleep();

  LoopContext context_;
  std::span<const QpBuffers> buffers_;
  WriteOnEveryQp write_;
  bool is_sender_;
  bool is_target_;
  Duration straggler_time_;
  std::uint32_t poisoned_bytes_;
  std::optional<PoisonedPlaces> places_;
  std::atomic<std::uint64_t> changes_ = 0;
  std::uint64_t unreached_qps_ = 0;
  std::uint64_t answered_ = 0;
  std::promise<void> over_;
  std::thread thread_;
};

}  // namespace perftest
