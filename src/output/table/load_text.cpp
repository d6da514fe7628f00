#include "output/table/load_text.h"

#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "output/table/figures.h"
#include "stats/live_histogram.h"
#include "stats/series.h"

namespace perftest {
namespace {

std::string bandwidth_words(double bytes_per_second, const Output& output) {
  return fmt::format("{:.2f} {}", in_bandwidth_unit(bytes_per_second, output.gigabits),
                     bandwidth_unit(output.gigabits));
}

std::string rate_words(double per_second, std::uint32_t size_bytes, const Plan& plan) {
  const std::string messages = fmt::format("{:.0f} a second", per_second);
  return plan.measured().workload.test.is_latency()
             ? messages
             : bandwidth_words(per_second * size_bytes, plan.output) + ", " + messages;
}

std::string percentile_words(const Latency& latency, const Output& output) {
  const auto at = [&](Quantile quantile) {
    return in_latency_unit(latency, latency.samples.at(quantile), output);
  };
  return fmt::format("50% {:.2f}, 99% {:.2f}, 99.9% {:.2f}, maximum {:.2f} {}", at(p50), at(p99),
                     at(p99_9), at({1'000'000}), latency_unit(output));
}

}  // namespace

std::string load_heading(const Output& output) {
  const auto timed = [&](const char* name) {
    return fmt::format("{}[{}]", name, latency_unit(output));
  };
  return fmt::format(" {:<8}{:>12}{:>15}{:>16}{:>9}{:>17}{:>15}{:>15}{:>15}{:>15}\n", "#bytes",
                     "#iterations", "offered[1/sec]", "achieved[1/sec]", "lost", timed("t_typical"),
                     timed("t_avg"), timed("99%"), timed("99.9%"), timed("t_max"));
}

std::string load_line(const Measurement& row, const Output& output) {
  const auto [least, most, typical, mean, deviation, at_99, at_99_9] =
      latency_columns(*row.latency, output);
  std::string remark = row.load->unsent > 0 ? "   overloaded" : "";
  if (row.generator_fell_behind()) remark += "   the generator fell behind";
  return fmt::format(
      " {:<8}{:>12}{:>15.0f}{:>16.0f}{:>9}{:>17.2f}{:>15.2f}{:>15.2f}{:>15.2f}{:>15.2f}{}\n",
      row.size_bytes, row.messages, row.load->offered_per_second,
      row.messages_per_second.value_or(0), row.lost.value_or(0), typical, mean, at_99, at_99_9,
      most, remark);
}

std::string row_additions(const Measurement& row, const Output& output) {
  std::string text;
  if (const auto& split = row.split)
    text = fmt::format("   of a round trip, to its completion: {}\n   then in the host: {}\n",
                       percentile_words(split->to_completion, output),
                       percentile_words(split->in_host, output));
  if (row.impossible_timestamps > 0)
    text +=
        fmt::format("   {} timestamps lay outside their round trips, and are left out of those\n",
                    row.impossible_timestamps);
  if (const auto bits = row.background_bits_per_second)
    text +=
        fmt::format("   the background stream carried {}\n", bandwidth_words(*bits / 8, output));
  return text;
}

std::string run_details(const Measurement& row, const Plan& plan) {
  std::string text;
  if (const auto& load = row.load)
    text += fmt::format(
        "   {:<12}{:.0f} a second; {} waited for room in the queue, {} were posted late, {} never "
        "left\n",
        "offered", load->offered_per_second, load->held, load->late, load->unsent);
  if (const auto dip = worst_bin(row.series))
    text += fmt::format(
        "   {:<12}the {:g} ms from {:.2f} s had {}{}, which is {:.0f}% of the median\n", "worst",
        std::round(Series::length_of(dip->bin) * 1e3), Series::start_of(dip->bin),
        rate_words(dip->per_second, row.size_bytes, plan), row.both_directions ? " outward" : "",
        100 * dip->per_second / dip->median_per_second);
  for (const DeviceShare& device : row.devices)
    text += fmt::format("   {:<12}{}: {}\n", "device", device.name,
                        rate_words(device.messages_per_second, row.size_bytes, plan));
  for (std::size_t thread = 0; thread < row.threads.size(); ++thread) {
    const Measurement& part = row.threads[thread];
    text += fmt::format("   thread {:<5}{} messages, {}{}\n", thread, part.messages,
                        rate_words(part.messages_per_second.value_or(0), row.size_bytes, plan),
                        part.latency ? "; " + percentile_words(*part.latency, plan.output) : "");
  }
  const auto total =
      static_cast<double>(std::reduce(row.qp_messages.begin(), row.qp_messages.end()));
  for (std::size_t qp = 0; qp < row.qp_messages.size() && total > 0 && !row.load; ++qp)
    text += fmt::format("   QP {:<9}{} messages posted, {:.2f}% of all\n", qp, row.qp_messages[qp],
                        100 * static_cast<double>(row.qp_messages[qp]) / total);
  return text;
}

std::string interval_line(const Stretch& stretch, const Plan& plan) {
  Moments moments;
  std::vector<Bucket> buckets;
  for (std::size_t index = 0; index < stretch.counts.size(); ++index)
    if (stretch.counts[index] > 0)
      buckets.push_back(LiveHistogram::precision.bucket(index, stretch.counts[index]));
  for (const Bucket& bucket : buckets)
    moments.record_many(std::midpoint(bucket.lowest, bucket.highest), bucket.count);
  std::string text = fmt::format("   at {:>8.2f} s: {}", stretch.ends_at,
                                 rate_words(stretch.messages_per_second, stretch.size_bytes, plan));
  const Workload& workload = plan.measured().workload;
  if (workload.bidirectional)
    text += workload.is_two_sided() || workload.verifies ? " both ways" : " outward";
  if (buckets.empty()) return text + '\n';
  const bool is_halved =
      plan.measured().workload.test.is_ping_pong() && plan.measured().workload.loads.empty();
  const Latency latency{
      .kind = is_halved ? LatencyKind::half_round_trip : LatencyKind::round_trip,
      .rate = stretch.rate,
      .samples = Distribution(moments, LiveHistogram::precision, std::move(buckets))};
  return text + "; " + percentile_words(latency, plan.output) + '\n';
}

}  // namespace perftest
