#include "result/merge.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "result/fields.h"

namespace perftest {
namespace {

// The merged span covers both, since neither peaks nor rates over different spans can be added.
MeasuredSpan spanning(const MeasuredSpan& a, const MeasuredSpan& b) {
  const double opened_at = std::min(a.opened_at, b.opened_at);
  MeasuredSpan both{
      .messages = a.messages + b.messages,
      .opened_at = opened_at,
      .seconds = std::max(a.opened_at + a.seconds, b.opened_at + b.seconds) - opened_at};
  both.peak_per_second = std::max({both.per_second(), a.peak_per_second, b.peak_per_second});
  if ((a.second_port_share || b.second_port_share) && both.messages > 0)
    both.second_port_share = ((a.second_port_share.value_or(0) * static_cast<double>(a.messages)) +
                              (b.second_port_share.value_or(0) * static_cast<double>(b.messages))) /
                             static_cast<double>(both.messages);
  return both;
}

void add_count(std::optional<Count>& sum, const std::optional<Count>& more) {
  if (!more) return;
  if (!sum) sum.emplace();
  sum->total += more->total;
  sum->credit_wait = std::max(sum->credit_wait, more->credit_wait);
  sum->bytes += more->bytes;
  sum->paced_burst += more->paced_burst;
  sum->backlog = std::max(sum->backlog, more->backlog);
  if (more->span) sum->span = sum->span ? spanning(*sum->span, *more->span) : *more->span;
  if (more->by_qp.empty()) sum->by_qp.push_back(more->total);
  sum->by_qp.insert(sum->by_qp.end(), more->by_qp.begin(), more->by_qp.end());
}

void add_latency(Latency& sum, const Latency& more) {
  sum.samples.add(more.samples);
  sum.kept.insert(sum.kept.end(), more.kept.begin(), more.kept.end());
  sum.left_out += more.left_out;
}

// Adds one thread's row to the sum, by each field's rule.
void add_thread(Measurement& sum, const Measurement& thread) {
  for (const Field& field : fields())
    if (field.merge != nullptr) field.merge(sum, thread);
  if (thread.latency && sum.latency) add_latency(*sum.latency, *thread.latency);
  if (!sum.latency) sum.latency = thread.latency;
  if (thread.split && sum.split) {
    const auto both = std::make_shared<Split>(*sum.split);
    add_latency(both->to_completion, thread.split->to_completion);
    add_latency(both->in_host, thread.split->in_host);
    sum.split = both;
  }
  if (!sum.split) sum.split = thread.split;
}

// The threads' spans differ, so the rates come from the merged counts and not from their rows.
void take_rates(Measurement& sum, const Measurement& of_counts) {
  sum.messages = of_counts.messages;
  sum.seconds = of_counts.seconds;
  sum.messages_per_second = of_counts.messages_per_second;
  sum.peak_messages_per_second = of_counts.peak_messages_per_second;
  sum.both_directions = of_counts.both_directions;
  sum.partial = of_counts.partial;
  if (of_counts.stopped_at) sum.stopped_at = of_counts.stopped_at;
  sum.outward = of_counts.outward;
  sum.inward = of_counts.inward;
  sum.second_port_share = of_counts.second_port_share;
  sum.outward_per_second = of_counts.outward_per_second;
  sum.credit_wait = of_counts.credit_wait;
}

}  // namespace

SideCounts merge_counts(std::vector<SideCounts> threads) {
  SideCounts sum{.size_bytes = threads.front().size_bytes};
  for (const SideCounts& side_counts : threads) {
    add_count(sum.sent, side_counts.sent);
    add_count(sum.received, side_counts.received);
    add_known(sum.pings_lost, side_counts.pings_lost);
    add_known(sum.changes_seen, side_counts.changes_seen);
    sum.unreached_qps += side_counts.unreached_qps;
    sum.receive_queues = std::max(sum.receive_queues, side_counts.receive_queues);
    sum.arrival_clock = side_counts.arrival_clock;
  }
  sum.threads = std::move(threads);
  return sum;
}

std::optional<Measurement> merge_measurements(std::vector<Measurement> threads,
                                              const std::optional<BandwidthRules>& rules,
                                              SideCounts local, const SideCounts& remote) {
  if (threads.empty()) return std::nullopt;
  // Receivers start their spans at different times, so the merged span can miss messages. It is
  // dropped if it misses over 1%.
  if (auto& received = local.received;
      rules && !rules->timed && remote.sent && received && received->span &&
      received->span->messages < received->total - (received->total / 100))
    received->span.reset();
  std::optional sum =
      Measurement{.size_bytes = threads.front().size_bytes, .is_overload_test = true};
  for (Measurement& thread : threads) {
    add_thread(*sum, thread);
    if (thread.latency) thread.latency->kept = {};
    std::ranges::move(std::exchange(thread.flows, {}), std::back_inserter(sum->flows));
  }
  if (rules) {
    const auto of_counts = measure_bandwidth(*rules, local, remote);
    if (!of_counts) return std::nullopt;
    take_rates(*sum, *of_counts);
  } else if (sum->latency && sum->seconds) {
    sum->messages_per_second = static_cast<double>(sum->latency->samples.count()) / *sum->seconds;
  }
  // Each thread counts the other threads' frames as unmatched, so the sum means nothing.
  if (sum->strays) sum->strays->unmatched.reset();
  rank(sum->flows);
  sum->threads = std::move(threads);
  return sum;
}

void add_series(std::vector<std::uint64_t>& sum, std::span<const std::uint64_t> more,
                bool is_first) {
  sum.resize(is_first ? more.size() : std::min(sum.size(), more.size()));
  for (std::size_t bin = 0; bin < sum.size(); ++bin) sum[bin] += more[bin];
}

}  // namespace perftest
