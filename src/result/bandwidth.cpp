#include "result/bandwidth.h"

#include <algorithm>
#include <cmath>

#include "stats/outage.h"

namespace perftest {
namespace {

// What the two ends know about one direction.
class Direction {
 public:
  Direction(BandwidthRules rules, const SideCounts& sender, const SideCounts& receiver)
      : rules_(rules),
        sent_(sender.sent),
        received_(receiver.received),
        changes_seen_(receiver.changes_seen),
        partial_(sender.partial || receiver.partial) {}

  [[nodiscard]] bool is_confirmed() const { return rules_.reliable || received_ || !sent_; }

  // Returns when the path died, if the sender went on and nothing more arrived.
  [[nodiscard]] std::optional<double> stopped_at() const {
    if (!sent_ || !sent_->last_arrival || partial_) return std::nullopt;
    const LastArrival& last = *sent_->last_arrival;
    const auto in_all = received_ ? received_->total : changes_seen_;
    return last.arrived > 0 && in_all == last.arrived ? last.outage_time(sent_->total)
                                                      : std::nullopt;
  }

  [[nodiscard]] std::optional<std::uint64_t> lost() const {
    if (rules_.reliable) return 0;
    // After a stop, what had not arrived may still have been on its way.
    if (!sent_ || !received_ || partial_) return std::nullopt;
    return sent_->total - std::min(sent_->total, received_->total);
  }

  // Returns the rate of what arrived, timed by the sender's clock wherever that is valid.
  [[nodiscard]] std::optional<MeasuredSpan> delivered() const {
    if (!sent_ || !sent_->span) return received_ ? received_->span : std::nullopt;
    MeasuredSpan span = *sent_->span;
    if (changes_seen_ == 0U && !partial_)
      return MeasuredSpan{.opened_at = span.opened_at, .seconds = span.seconds};
    if (!received_ || lost().value_or(0) == 0) return no_faster_than_received(span);
    const double share = static_cast<double>(received_->total) / static_cast<double>(sent_->total);
    span.messages = static_cast<std::uint64_t>(static_cast<double>(span.messages) * share);
    // A counted sender's span holds the whole run, even a tail that was all lost.
    if (rules_.timed && received_->span) span = *received_->span;
    span.peak_per_second = span.per_second();
    return span;
  }

  [[nodiscard]] std::optional<MeasuredSpan> as_received() const {
    // Only a paced sender knows how much time its last burst stands for.
    if (!received_ || !received_->span || (rules_.paced && lost().value_or(0) == 0))
      return delivered();
    if (rules_.buffering != Buffering::none && rules_.reliable && !partial_) return delivered();
    return receiver_covers_run() || !sent_ || !sent_->span ? received_->span : delivered();
  }

 private:
  // A receiver that caught up only near the end has timed too little to represent the run.
  [[nodiscard]] bool receiver_covers_run() const {
    return received_ && received_->span &&
           (rules_.timed || received_->span->messages >= received_->total / 2);
  }

  // A sender that has filled a buffer has run ahead of the path.
  [[nodiscard]] MeasuredSpan no_faster_than_received(MeasuredSpan span) const {
    if (rules_.buffering == Buffering::none || partial_ || !receiver_covers_run()) return span;
    const MeasuredSpan& received = *received_->span;
    if (rules_.buffering == Buffering::at_receiver) {
      // However it bunches them, the run lasted from its first arrival to its last.
      if (!rules_.timed) span.seconds = std::max(span.seconds, received.seconds);
      return span;
    }
    // Only a datagram completes at its receiver as it arrives, so nothing else shows a true peak.
    const double peak =
        rules_.reliable ? 0 : std::min(span.peak_per_second, received.peak_per_second);
    span.peak_per_second = std::max(span.per_second(), peak);
    const double rate = received.per_second();
    if (rate >= span.per_second() || rate <= 0) return span;
    // A timed receiver's span may miss one burst at its edge, and a counted one's only the first.
    const auto missed = static_cast<double>(sent_->paced_burst);
    if (rules_.paced && (rules_.timed ? rate + (missed / received.seconds) >= span.per_second()
                                      : received.seconds <= span.seconds))
      return span;
    if (rules_.timed) span.messages = static_cast<std::uint64_t>(std::ceil(rate * span.seconds));
    span.seconds = static_cast<double>(span.messages) / rate;
    span.peak_per_second = std::max(rate, peak);
    return span;
  }

  BandwidthRules rules_;
  std::optional<Count> sent_;
  std::optional<Count> received_;
  std::optional<std::uint64_t> changes_seen_;
  bool partial_;
};

std::uint64_t shown_count(BandwidthRules rules, const Count& count) {
  if (rules.timed && count.span) return count.span->messages;
  return count.total;
}

void set_rate(Measurement& row, const std::optional<MeasuredSpan>& span) {
  if (!span) return;
  row.seconds = span->seconds;
  row.second_port_share = span->second_port_share;
  row.messages_per_second = span->per_second();
  // perftest reports 0 for a peak that it did not measure.
  if (span->peak_per_second > 0) row.peak_messages_per_second = span->peak_per_second;
}

void set_sum(Measurement& row, BandwidthRules rules, const MeasuredSpan& out,
             const MeasuredSpan& in) {
  row.outward = out;
  row.inward = in;
  if (out.second_port_share && in.second_port_share && out.messages + in.messages > 0)
    row.second_port_share =
        ((*out.second_port_share * out.per_second()) + (*in.second_port_share * in.per_second())) /
        (out.per_second() + in.per_second());
  if (rules.timed) {
    row.seconds = out.seconds;
    row.messages_per_second = out.per_second() + in.per_second();
  } else {
    // Adding the two rates would overstate the sum when one side finishes first.
    const double seconds = std::max(out.opened_at + out.seconds, in.opened_at + in.seconds) -
                           std::min(out.opened_at, in.opened_at);
    row.seconds = seconds;
    row.messages_per_second = static_cast<double>(out.messages + in.messages) / seconds;
    // Each direction is shown over that same time, so that the two add up to the total.
    row.outward->seconds = row.inward->seconds = seconds;
  }
  // The two peaks need not coincide, so they are never added.
  row.peak_messages_per_second =
      std::max({*row.messages_per_second, out.peak_per_second, in.peak_per_second});
}

void set_as_sender(Measurement& row, BandwidthRules rules, const Count& sent, const Direction& out,
                   const Direction& in) {
  row.messages = shown_count(rules, sent);
  if (row.partial && sent.span) row.messages = sent.span->messages;
  row.lost = out.lost();
  const auto outward = out.delivered();
  const auto inward = in.delivered();
  if (rules.timed && outward) row.messages = outward->messages;
  if (outward) row.outward_per_second = outward->per_second();
  row.credit_wait = sent.credit_wait;
  if (rules.bidirectional && outward && inward) {
    set_sum(row, rules, *outward, *inward);
    row.both_directions = true;
    const auto lost_inward = in.lost();
    if (lost_inward && (row.lost || *lost_inward > 0))
      row.lost = row.lost.value_or(0) + *lost_inward;
  } else {
    set_rate(row, outward);
  }
}

}  // namespace

std::optional<Measurement> measure_bandwidth(BandwidthRules rules, const SideCounts& local,
                                             const SideCounts& remote) {
  const Direction out(rules, local, remote);
  const Direction in(rules, remote, local);
  Measurement row{.size_bytes = local.size_bytes, .partial = local.partial || remote.partial};

  if (local.sent) {
    set_as_sender(row, rules, *local.sent, out, in);
  } else if (local.received) {
    row.messages = shown_count(rules, *local.received);
    row.lost = in.lost();
    const auto arrived = in.as_received();
    if (rules.timed && rules.buffering != Buffering::none && rules.reliable && arrived)
      row.messages = arrived->messages;
    set_rate(row, arrived);
  } else if (remote.sent && remote.sent->span) {
    row.size_bytes = remote.size_bytes;
    row.messages = remote.sent->span->messages;
    row.lost = in.lost();
    set_rate(row, in.delivered());
  } else {
    return std::nullopt;
  }
  if (row.partial && (row.messages == 0 || !row.seconds)) return std::nullopt;
  row.is_confirmed = out.is_confirmed() && in.is_confirmed();
  row.stopped_at = out.stopped_at() ? out.stopped_at() : in.stopped_at();
  return row;
}

}  // namespace perftest
