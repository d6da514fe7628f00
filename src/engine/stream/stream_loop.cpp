#include "engine/stream/stream_loop.h"

#include <algorithm>
#include <cstdint>
#include <thread>
#include <utility>

#include "result/bandwidth.h"

namespace perftest {

StreamLoop::StreamLoop(const LoopContext& context, const StreamConfig& config, StreamParts parts)
    : context_(context), config_(config), parts_(std::move(parts)) {}

[[gnu::always_inline]] inline bool StreamLoop::step(Sender* sender) const {
  const bool has_received = parts_.receiver && parts_.receiver->step();
  const bool has_sent = sender != nullptr && sender->step();
  return has_received || has_sent;
}

// Returns when something happens. Each time is read before the polls that find nothing after it.
void StreamLoop::wait(Sender* sender, const auto& is_done) {
  Receiver* const receiver = parts_.receiver.get();
  const std::uint32_t most = context_.wait->polls();
  std::optional<Ticks> since;
  for (std::optional<Ticks> now; !is_done() && !context_.stop->raised();) {
    std::uint32_t polls = 0;
    while (polls < most && !step(sender) && !is_done()) ++polls;
    context_.progress->count_empty_polls(polls + 1);
    if (polls < most) return;
    if (!now) {
      now = since = context_.clock->now();
      continue;
    }
    if (sender != nullptr) sender->idle(*now);
    if (receiver != nullptr) receiver->idle(*now);
    if (is_done()) return;
    now = context_.wait->rest(
        *since, std::min(sender != nullptr ? sender->wake_at(*now) : Ticks::never(),
                         receiver != nullptr ? receiver->wake_at(*now) : Ticks::never()));
  }
}

void StreamLoop::step_until(Sender* sender, const auto& is_done) {
  if (parts_.link != nullptr) parts_.link->poll_by_itself(sender == nullptr);
  while (!is_done() && !context_.stop->raised())
    if (!step(sender)) wait(sender, is_done);
}

void StreamLoop::send() {
  for (Sender* const sender : {parts_.warm_up.get(), parts_.sender.get()}) {
    if (sender == nullptr || context_.stop->raised()) continue;
    if (parts_.link != nullptr) parts_.link->poll_by_itself(false);
    if (!sender->has_begun()) sender->begin();
    step_until(sender, [sender] { return sender->finished(); });
  }
}

void StreamLoop::run(Ticks start) {
  if (!origin_) {
    origin_ = start;
    context_.wait->until_time(start);
    if (parts_.receiver) parts_.receiver->expect_from(start);
  }
  if (config_.role.leads) send();
}

void StreamLoop::drain() {
  if (parts_.confirmation) parts_.confirmation->run();
  Receiver* const receiver = parts_.receiver.get();
  if (receiver == nullptr) return;
  if (parts_.sender && !config_.role.leads) {
    step_until(nullptr, [receiver] { return receiver->has_begun(); });
    send();
  }
  step_until(config_.endless ? parts_.sender.get() : nullptr,
             [receiver] { return receiver->finished(); });
  if (!context_.stop->raised() && !config_.endless) receiver->conclude();
}

void StreamLoop::next_period() {
  if (parts_.sender) parts_.sender->next_period();
  if (parts_.receiver) parts_.receiver->next_period();
}

// Nothing more is posted. The send queue is polled too, because some devices send only then.
void StreamLoop::finish() {
  const Instant given_up_at = steady_now() + std::chrono::milliseconds(800);
  for (Instant heard_at = steady_now();
       steady_now() < std::min(heard_at + config_.straggler_time(), given_up_at);) {
    const bool has_sent = parts_.sender && parts_.sender->collect();
    if (step(nullptr) || has_sent)
      heard_at = steady_now();
    else
      std::this_thread::yield();
  }
}

SideCounts StreamLoop::counts() const {
  const Ticks origin = origin_.value_or(Ticks{});
  SideCounts counts{.size_bytes = config_.message.bytes};
  if (parts_.sender) counts.sent = parts_.sender->count(origin);
  if (parts_.receiver) parts_.receiver->add_to(counts, origin);
  if (parts_.confirmation) parts_.confirmation->add_to(counts);
  return counts;
}

std::optional<Measurement> StreamLoop::measurement(const SideCounts& local,
                                                   const SideCounts& remote) {
  return measure_bandwidth({.timed = config_.timing.has_value(),
                            .reliable = config_.reliable,
                            .bidirectional = config_.bidirectional,
                            .paced = config_.is_paced,
                            .buffering = config_.buffering},
                           local, remote);
}

}  // namespace perftest
