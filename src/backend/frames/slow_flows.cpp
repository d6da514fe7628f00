#include "backend/frames/slow_flows.h"

#include <algorithm>
#include <chrono>

#include "backend/frames/handshake.h"

namespace perftest {
namespace {

class FlowProber {
 public:
  FlowProber(FramePort& port, const LoopContext& context, std::uint32_t reference)
      : port_(&port), context_(&context), reference_(reference) {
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
    TxQueue& tx = *port_->tx;
    RxQueue& rx = *port_->rx;
    if (!port_->await_room()) return {};
    const Tag probe{.sequence = next_++,
                    .flows = static_cast<std::uint16_t>(port_->raw.flow_schedule.flows),
                    .warm_up = true,
                    .after_loss = true,
                    .wants_reply = true};
    tx.add(0, flow, probe);
    const Ticks sent_at = context_->clock->now();
    tx.flush();
    context_->wait->until(sent_at,
                          sent_at + context_->clock->rate().ticks(LossTimer::least_timeout), [&] {
                            tx.collect();
                            RecvDone arrival;
                            if (!rx.poll_one(arrival)) return false;
                            const bool is_answer = rx.open(arrival).seen.tag == probe;
                            rx.replace(arrival);
                            return is_answer;
                          });
    return context_->clock->now() - sent_at;
  }

  FramePort* port_;
  const LoopContext* context_;
  std::uint32_t reference_;
  std::uint64_t next_ = 0;
  std::vector<Ticks> reference_times_;
};

}  // namespace

std::vector<std::uint32_t> confirm_slow_flows(FramePort& port, const LoopContext& context,
                                              const SlowSuspects& suspects) {
  if (suspects.flows.empty()) return {};
  // Thousands of flows may share one slow path, and probing them all could take minutes.
  const Ticks deadline =
      context.clock->now() + context.clock->rate().ticks(std::chrono::seconds(2));
  FlowProber prober(port, context, suspects.reference);
  std::vector<std::uint32_t> slow;
  bool is_slow = false;
  for (const std::uint32_t flow : suspects.flows) {
    if (context.clock->now() < deadline) is_slow = prober.is_slow(flow);
    if (is_slow) slow.push_back(flow);
  }
  return slow;
}

}  // namespace perftest
