#include "backend/frames/flow_stats.h"

#include <algorithm>
#include <functional>

#include "stats/outage.h"

namespace perftest {

FlowStats::FlowStats(const RawPlan& plan, TickRate rate)
    : flow_schedule_(plan.flow_schedule),
      has_ports_(plan.headers.has_ports()),
      outcomes_(flow_schedule_.flows),
      sequences_(flow_schedule_.flows, rate) {
  if (flow_schedule_.flows > 1) samples_.emplace(flow_schedule_.flows);
}

void FlowStats::open(const Handshake& handshake) {
  handshake_ = handshake;
  sequences_.set_time(handshake.answered_at);
  for (std::uint64_t frame = handshake.first; frame < handshake.next; frame += flow_schedule_.burst)
    answered(frame);
}

void FlowStats::lose(std::uint64_t sequence) {
  Outcomes& outcomes = outcomes_of(sequence);
  ++outcomes.lost;
  ++outcomes.lost_in_a_row;
  if (sequence > last_answered_) ++lost_in_a_row_;
}

bool FlowStats::is_worth_waiting_for(std::uint64_t sequence) const {
  const Outcomes& outcomes = outcomes_[flow_schedule_.flow_of(sequence)];
  return outcomes.lost_in_a_row < (outcomes.answered == 0 ? 1U : 2U) ||
         lost_in_a_row_ + 1 >= flow_schedule_.flows;
}

void FlowStats::skip(std::uint64_t sequence) {
  lose(sequence);
  ++skipped_;
  Outcomes& outcomes = outcomes_of(sequence);
  if (outcomes.skipped_from == no_limit) outcomes.skipped_from = sequence;
}

// A flow that has answered too late for a request that was waited for is as late for the others.
bool FlowStats::take_back_loss(std::uint64_t sequence) {
  Outcomes& outcomes = outcomes_of(sequence);
  if (sequence < outcomes.skipped_from || outcomes.late > 0 || outcomes.lost == 0) return false;
  --outcomes.lost;
  skipped_ -= std::min<std::uint64_t>(skipped_, 1);
  answered(sequence);
  return true;
}

SlowSuspects FlowStats::slow_suspects() const {
  std::vector<FlowMedian> medians;
  for (std::uint32_t flow = 0; samples_ && flow < flow_schedule_.flows; ++flow)
    if (const auto samples = samples_->distribution(flow);
        samples && samples->count() >= fewest_samples_for_speed)
      medians.push_back({flow, samples->median()});
  if (medians.empty()) return {};
  const FlowMedian reference = reference_flow(medians);
  std::ranges::sort(medians, std::greater(), &FlowMedian::ticks);
  SlowSuspects suspects{.reference = reference.flow};
  for (const FlowMedian& each : medians)
    if (each.ticks > slow_flow_factor * reference.ticks) suspects.flows.push_back(each.flow);
  return suspects;
}

std::vector<std::uint32_t> FlowStats::steadily_slow(const SlowSuspects& suspects) const {
  constexpr std::uint64_t fewest_samples = 20;
  // The ping after a long wait finds the caches cold, and may take several times as long.
  constexpr double factor = 10;
  std::vector<std::uint32_t> slow;
  if (suspects.flows.empty()) return slow;
  const double typical = samples_->distribution(suspects.reference)->median();
  for (const std::uint32_t flow : suspects.flows)
    if (const auto samples = samples_->distribution(flow);
        samples->count() >= fewest_samples && samples->at(Quantile{100'000}) > factor * typical)
      slow.push_back(flow);
  return slow;
}

void FlowStats::name_slow(const std::vector<std::uint32_t>& flows) {
  for (const std::uint32_t flow : flows) outcomes_[flow].is_slow = true;
}

std::optional<double> FlowStats::stopped_at(std::uint64_t in_flight) const {
  std::uint64_t answered = 0;
  for (const Outcomes& outcomes : outcomes_) answered += outcomes.answered;
  if (lost_in_a_row_ < flow_schedule_.flows + in_flight ||
      !is_outage(answered, answered + lost() - std::min(lost(), lost_in_a_row_), lost_in_a_row_,
                 in_flight == 0 ? fewest_pings_for_outage : fewest_messages_for_outage))
    return std::nullopt;
  return sequences_.last_entry_seconds();
}

std::uint64_t FlowStats::tries_charged(std::uint32_t flow) const {
  const Outcomes& outcomes = outcomes_[flow];
  // The earlier tries may have come before the server, unless their flow never answered again.
  const bool is_dead = outcomes.answered == 0 && outcomes.lost > 0;
  return flow_schedule_.share(flow, is_dead ? 0 : handshake_.first_lost, handshake_.first) /
         flow_schedule_.burst;
}

std::uint64_t FlowStats::lost() const {
  std::uint64_t total = 0;
  for (std::uint32_t flow = 0; flow < flow_schedule_.flows; ++flow)
    total += outcomes_[flow].lost + tries_charged(flow);
  return total;
}

std::vector<FlowResult> FlowStats::flows(std::uint64_t first, std::uint64_t end,
                                         const std::optional<Latency>& latency) const {
  std::vector<FlowResult> results;
  for (std::uint32_t flow = 0; has_ports_ && flow < flow_schedule_.flows; ++flow) {
    FlowResult& result =
        results.emplace_back(FlowResult{.flow = flow,
                                        .count = sequences_.count(flow, handshake_.is_tagged),
                                        .delivered = outcomes_[flow].answered,
                                        .late = outcomes_[flow].late,
                                        .is_slow = outcomes_[flow].is_slow});
    result.count.stopped_at = sequences_.stopped_at(flow, {.flows = flow_schedule_.flows});
    result.count.messages =
        flow_schedule_.share(flow, first, end) + (tries_charged(flow) * flow_schedule_.burst);
    result.count.lost = outcomes_[flow].lost + tries_charged(flow);
    if (latency) result.samples = samples_ ? samples_->distribution(flow) : latency->samples;
    if (latency && outcomes_[flow].samples > 1)
      result.jitter_ns = latency->nanoseconds(outcomes_[flow].jitter.value());
  }
  rank(results);
  return results;
}

// An answer that came too late was lost in neither direction.
std::vector<FlowEnd> FlowStats::flow_ends() const {
  std::vector<FlowEnd> ends;
  for (std::uint32_t flow = 0; has_ports_ && flow < flow_schedule_.flows; ++flow) {
    const Outcomes& outcomes = outcomes_[flow];
    ends.push_back({.sent = outcomes.answered + outcomes.lost + tries_charged(flow),
                    .received = outcomes.answered + outcomes.late});
  }
  return ends;
}

}  // namespace perftest
