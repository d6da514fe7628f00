#include "result/requirements.h"

#include <fmt/format.h>

#include <cmath>

#include "util/text.h"
#include "util/units.h"

namespace perftest {
namespace {

// Requests that have no sample count too. One that was never sent has infinite latency. One that
// fell in a stall outside the periods is taken to have waited for all of that stall.
std::optional<double> seconds_in(const Requirement& requirement, const Measurement& row) {
  const Distribution& gaps = row.latency->samples;
  const double gap_seconds = row.latency->nanoseconds(1) / 1e9;
  const auto unsent = static_cast<double>(row.load ? row.load->unsent : 0);
  const double stalled = row.load ? row.load->offered_per_second * row.stalled_seconds
                                  : std::min(std::ceil(row.stalled_seconds), 1.0);
  const double missed = (unsent + stalled) / static_cast<double>(gaps.count());
  const double worst = unsent > 0
                           ? HUGE_VAL
                           : std::max(row.stalled_seconds / row.latency->samples_per_round_trip(),
                                      static_cast<double>(gaps.max()) * gap_seconds);
  if (requirement.measure == Measure::percentile) {
    if (gaps.count() < requirement.fewest_samples()) return std::nullopt;
    const double among_samples = std::ceil(requirement.quantile.per_million * (1 + missed));
    if (among_samples > 1e6) return worst;
    return gaps.at({static_cast<std::uint32_t>(among_samples)}) * gap_seconds;
  }
  const double share = missed / (1 + missed);
  const double excess = worst - (gaps.mean() * gap_seconds);
  if (requirement.measure == Measure::mean) return (gaps.mean() * gap_seconds) + (share * excess);
  return std::sqrt(1 - share) *
         std::hypot(gaps.deviation() * gap_seconds, std::sqrt(share) * excess);
}

std::optional<double> bandwidth_in(const Requirement& requirement, const Measurement& row,
                                   const Plan& plan) {
  const auto rate =
      requirement.measure == Measure::peak ? row.peak_messages_per_second : row.messages_per_second;
  if (!rate) return std::nullopt;
  return requirement.is_percent ? percent_of_line(row, *rate, plan) : row.bits(*rate);
}

std::optional<double> loss_in(const Requirement& requirement, const Measurement& row) {
  if (!row.lost) return std::nullopt;
  const auto lost = static_cast<double>(*row.lost);
  if (!requirement.is_percent || lost == 0) return lost;
  return row.offered_messages > 0
             ? std::optional(100 * lost / static_cast<double>(row.offered_messages))
             : std::nullopt;
}

std::optional<double> figure_in(const Requirement& requirement, const Measurement& row,
                                const Plan& plan) {
  if (requirement.is_time()) return row.latency ? seconds_in(requirement, row) : std::nullopt;
  // What was sent says nothing of what arrived, and the loss that is known may be only a part.
  if (!row.is_confirmed && requirement.measure != Measure::cpu &&
      requirement.measure != Measure::messages)
    return std::nullopt;
  if (requirement.is_bandwidth()) return bandwidth_in(requirement, row, plan);
  if (requirement.measure == Measure::lost) return loss_in(requirement, row);
  if (requirement.measure == Measure::messages) return static_cast<double>(row.messages);
  return requirement.measure == Measure::rate ? row.messages_per_second : row.cpu_percent;
}

// A figure is written as a limit would be typed, with no exponent for a large one.
std::string shown(double figure) {
  return figure >= 1e5 ? fmt::format("{:.0f}", figure) : fmt::format("{:.6g}", figure);
}

}  // namespace

std::optional<std::string> miss_of(const Requirement& requirement, const Measurement& row,
                                   const Plan& plan) {
  const auto figure = figure_in(requirement, row, plan);
  if (figure && requirement.allows(*figure)) return std::nullopt;
  std::string where = fmt::format("at {} bytes", row.size_bytes);
  if (row.load) where += fmt::format(" and {:.0f} a second", row.load->offered_per_second);
  if (plan.measured().workload.repeat_count > 1)
    where += fmt::format(", in run {}", row.repeat + 1);
  std::string found =
      row.is_confirmed ? "cannot be known" : "cannot be known, since nothing confirms what arrived";
  if (requirement.is_bandwidth() && !row.messages_per_second && row.messages > 0)
    found = "cannot be known, since the run was too short to time";
  if (requirement.is_time() && row.latency) found = "needs more samples";
  if (figure)
    found = std::isinf(*figure) ? "is unbounded, since requests never left"
                                : fmt::format("is {}{}", shown(*figure / requirement.unit_factor),
                                              requirement.unit);
  if (figure && row.stalled_seconds > 0)
    found += fmt::format(", with a stall of {:.1f} s", row.stalled_seconds);
  return fmt::format("--require '{}' is not met {}: {} {}",
                     printable(requirement.text, longest_shown), where, requirement.name, found);
}

std::vector<std::string> misses_of_floors(const Output& output, BestRates best) {
  std::vector<std::string> misses;
  const double bandwidth = best.bits_per_second / (output.gigabits ? 1e9 : 8.0 * mebibyte);
  if (output.least_bandwidth > bandwidth)
    misses.push_back(fmt::format("the bandwidth of {:.2f} {} is below --limit_bw (-w), {}",
                                 bandwidth, output.gigabits ? "Gbit/s" : "MiB/s",
                                 *output.least_bandwidth));
  if (const double mpps = best.messages_per_second / 1e6; output.least_mpps > mpps)
    misses.push_back(fmt::format("the rate of {:.6f} Mpps is below --limit_msgrate (-y), {}", mpps,
                                 *output.least_mpps));
  return misses;
}

std::optional<double> percent_of_line(const Measurement& row, double per_second, const Plan& plan) {
  if (!plan.line_bits_per_second) return std::nullopt;
  const double on_the_wire =
      row.bits(per_second) + (plan.measured().raw ? per_second * 8 * preamble_and_gap_bytes : 0);
  return 100 * on_the_wire /
         (*plan.line_bits_per_second * (plan.measured().workload.bidirectional ? 2 : 1));
}

}  // namespace perftest
