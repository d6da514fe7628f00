#include "result/merge.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace perftest {
namespace {

// One span spans them all, since rates over different stretches do not add. Nor do peaks.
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
  sum->backlog = std::max(sum->backlog, more->backlog);
  if (more->span) sum->span = sum->span ? spanning(*sum->span, *more->span) : *more->span;
  if (more->by_qp.empty()) sum->by_qp.push_back(more->total);
  sum->by_qp.insert(sum->by_qp.end(), more->by_qp.begin(), more->by_qp.end());
}

template <class Number>
void add_known(std::optional<Number>& sum, const std::optional<Number>& more) {
  if (more) sum = sum ? *sum + *more : *more;
}

void add_latency(Latency& sum, const Latency& more) {
  sum.samples.add(more.samples);
  sum.kept.insert(sum.kept.end(), more.kept.begin(), more.kept.end());
  sum.left_out += more.left_out;
}

Measurement sum_of_latencies(const std::vector<Measurement>& threads) {
  Measurement sum{.size_bytes = threads.front().size_bytes};
  for (const Measurement& row : threads) {
    sum.messages += row.messages;
    sum.partial = sum.partial || row.partial;
    sum.seconds = std::max(sum.seconds, row.seconds);

    if (row.latency && sum.latency) add_latency(*sum.latency, *row.latency);
    if (!sum.latency) sum.latency = row.latency;
    if (row.split && sum.split) {
      add_latency(sum.split->to_completion, row.split->to_completion);
      add_latency(sum.split->in_host, row.split->in_host);
    }
    if (!sum.split) sum.split = row.split;
    if (!row.load) continue;
    const Load so_far = sum.load.value_or(Load{});
    sum.load = {so_far.offered_per_second + row.load->offered_per_second,
                so_far.late + row.load->late, so_far.held + row.load->held,
                so_far.unsent + row.load->unsent};
  }
  if (sum.latency && sum.seconds)
    sum.messages_per_second = static_cast<double>(sum.latency->samples.count()) / *sum.seconds;
  return sum;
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
  }
  sum.threads = std::move(threads);
  return sum;
}

std::optional<Measurement> merge_measurements(std::vector<Measurement> threads,
                                              const std::optional<BandwidthRules>& rules,
                                              SideCounts local, const SideCounts& remote) {
  if (threads.empty()) return std::nullopt;
  // Receivers open their spans apart, and one that spans them misses what came meanwhile.
  if (auto& received = local.received;
      rules && !rules->timed && remote.sent && received && received->span &&
      received->span->messages < received->total - (received->total / 100))
    received->span.reset();
  std::optional<Measurement> sum =
      rules ? measure_bandwidth(*rules, local, remote) : sum_of_latencies(threads);
  if (!sum) return sum;

  sum->lost.reset();
  sum->is_confirmed = std::ranges::all_of(threads, &Measurement::is_confirmed);
  sum->is_overload_test = std::ranges::all_of(threads, &Measurement::is_overload_test);
  for (Measurement& row : threads) {
    if (!sum->stopped_at) sum->stopped_at = row.stopped_at;
    sum->frames_before_joining += row.frames_before_joining;
    sum->impossible_timestamps += row.impossible_timestamps;
    add_known(sum->lost, row.lost);
    if (row.latency) row.latency->kept = {};
    add_known(sum->strays, row.strays);
    std::ranges::move(std::exchange(row.flows, {}), std::back_inserter(sum->flows));
  }
  // Each thread's rules pass over the others' frames.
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
