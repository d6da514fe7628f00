#include "backend/frames/slow_flows.h"

#include <algorithm>
#include <chrono>

#include "backend/frames/contact.h"
#include "backend/frames/wire.h"
#include "loops/faults.h"

namespace perftest {
namespace {

class FlowProber {
 public:
  FlowProber(const LoopContext& context, std::uint32_t reference)
      : context_(&context), reference_(reference) {
    for (int probe = 0; probe < 4; ++probe) reference_times_.push_back(round_trip(reference));
  }

  // One quick answer clears a flow. The first is left out, since a shaper lets it through at once.
  bool is_slow(std::uint32_t flow) {
    constexpr int probes = 7;
    static_cast<void>(round_trip(flow));
    for (int probe = 0; probe < probes; ++probe) {
      reference_times_.push_back(round_trip(reference_));
      if (static_cast<double>(round_trip(flow).count) <= slow_flow_factor * reference_median())
        return false;
    }
    return !context_->stop->raised();
  }

 private:
  [[nodiscard]] double reference_median() {
    const auto middle = reference_times_.begin() + (std::ssize(reference_times_) / 2);
    std::ranges::nth_element(reference_times_, middle);
    return static_cast<double>(middle->count);
  }

  // A probe that is not answered takes as long as it was waited for.
  Ticks round_trip(std::uint32_t flow) {
    Outbox& outbox = *context_->wire->outbox;
    Inbox& inbox = *context_->wire->inbox;
    if (!await_room(*context_)) return {};
    const Tag probe{.sequence = next_++,
                    .flows = static_cast<std::uint16_t>(context_->wire->raw.flow_schedule.flows),
                    .warm_up = true,
                    .after_loss = true,
                    .wants_reply = true};
    outbox.add(0, flow, probe);
    const Ticks sent_at = context_->clock->now();
    outbox.flush();
    spin_until(*context_, sent_at, sent_at + context_->clock->rate().ticks(least_loss_timeout),
               [&] {
                 outbox.collect();
                 ibv_wc arrival{};
                 if (!poll_one(inbox.completions(), arrival)) return false;
                 const bool is_answer = inbox.open(arrival).seen.tag == probe;
                 inbox.replace(arrival);
                 return is_answer;
               });
    return context_->clock->now() - sent_at;
  }

  const LoopContext* context_;
  std::uint32_t reference_;
  std::uint64_t next_ = 0;
  std::vector<Ticks> reference_times_;
};

}  // namespace

std::vector<std::uint32_t> confirm_slow_flows(const LoopContext& context,
                                              const SlowSuspects& suspects) {
  if (suspects.flows.empty()) return {};
  // Thousands of flows may share one slow path, and probing them all could take minutes.
  const Ticks deadline =
      context.clock->now() + context.clock->rate().ticks(std::chrono::seconds(2));
  FlowProber prober(context, suspects.reference);
  std::vector<std::uint32_t> slow;
  bool is_slow = false;
  for (const std::uint32_t flow : suspects.flows) {
    if (context.clock->now() < deadline) is_slow = prober.is_slow(flow);
    if (is_slow) slow.push_back(flow);
  }
  return slow;
}

}  // namespace perftest
