#include "result/verdict.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "result/notices.h"
#include "util/text.h"

namespace perftest {
namespace {

using Failure = std::optional<Error>;

std::string were_lost(std::uint64_t count) {
  return fmt::format("{} {} lost", count, count == 1 ? "message was" : "messages were");
}

Failure path_died(const RowEvidence& row, const Evidence& run) {
  if (!row.stopped_at) return std::nullopt;
  return Error(fmt::format("nothing got through after {:.2f} s of {}", *row.stopped_at,
                           run.has_separate_periods ? "a period" : "the run"),
               row.lost > 0 ? were_lost(row.lost) : "",
               "check the link, and that the peer still runs");
}

Failure dead_qps(const RowEvidence& row, const Evidence& /*run*/) {
  if (row.unreached_qps == 0) return std::nullopt;
  return Error(fmt::format("the path of {} was dead when the run ended",
                           counted(row.unreached_qps, "queue pair")),
               "no closing write arrived", "check the link; --write_with_imm counts what is lost");
}

Failure dead_flow(const RowEvidence& row, const Evidence& /*run*/) {
  const auto dead = std::ranges::find(row.flows.named(), Health::dead, &FlowEvidence::health);
  if (dead == row.flows.named().end() || row.flows.total() == 1) return std::nullopt;
  const std::string sentence = describe_flow(*dead, row.flows);
  const char* fix = dead->delivered == 0U && dead->lost && *dead->lost < 3 &&
                            row.flows.count(Health::dead) < row.flows.total()
                        ? "to tell a dead flow from loss by chance, send more on each flow"
                        : "";
  return row.lost > 0 ? Error(were_lost(row.lost), sentence, fix) : Error(sentence, {}, fix);
}

Failure requests_never_left(const RowEvidence& row, const Evidence& run) {
  if (row.unsent == 0 || !run.has_one_load) return std::nullopt;
  return Error(fmt::format("{} of {} requests never left", row.unsent, row.offered_messages),
               "the path or this host did not keep up with --load",
               "lower it, or give a list of rates to find the highest that holds");
}

Failure nothing_measured(const RowEvidence& row, const Evidence& run) {
  if (row.is_measured && row.empty_thread)
    return Error(fmt::format("all the messages of thread {} were lost", *row.empty_thread),
                 row.cause_of_loss);
  if (row.is_measured || run.may_be_idle) return std::nullopt;
  if (row.lost > 0) return Error(were_lost(row.lost), row.cause_of_loss);
  if (run.times_rules) return Error("no rule was timed");
  if (row.has_answered_frames)
    return Error("the client's frames were answered, but none could be timed here", {},
                 "if the client has --load, give it on both sides");
  if (!row.is_confirmed && !run.is_raw && row.offered_messages > 0)
    return Error(fmt::format("no message of {} bytes arrived", row.size_bytes),
                 "the target's buffer did not change", "check the link, the GIDs and the MTU");
  return Error(fmt::format("no message of {} bytes was measured", row.size_bytes), {},
               run.is_timed ? "check the link, or give a longer --duration (-D)" : "");
}

Failure no_rate_found(const RowEvidence& row, const Evidence& /*run*/) {
  if (!row.search || row.search->limit) return std::nullopt;
  const std::string what = fmt::format("no rate met the loss goal of {:g}% at {} bytes",
                                       100 * row.search->loss_goal, row.size_bytes);
  if (row.search->trials.empty()) return Error(what, "no trial was run");
  const TrialResult& last = row.search->trials.back();
  const bool is_lossy = row.search->outcome_of(last) == TrialOutcome::lossy;
  return Error(what,
               is_lossy ? fmt::format("the last trial, at {:.0f} frames a second, lost {} of {}",
                                      last.offered_per_second, last.lost, last.sent)
                        : "the sender could keep to no rate for a whole trial",
               is_lossy ? "" : "give it a core of its own, or a larger --burst_size");
}

Failure untested_flows(const RowEvidence& row, const Evidence& run) {
  const std::size_t untested = row.flows.count(Health::untested);
  if (untested == 0 || run.goes_on || run.may_be_idle) return std::nullopt;
  const auto what = fmt::format("{} of {} flows were never probed", untested, row.flows.total());
  if (!row.seconds_for_all_flows) return Error(what, {}, "run for longer");
  return Error(
      what,
      fmt::format("one turn of them all takes {:.2g} s at this rate", *row.seconds_for_all_flows),
      fmt::format("run for at least {:.0f} s, with the same --flows on both sides",
                  std::ceil(1.2 * *row.seconds_for_all_flows)));
}

Failure loss(const RowEvidence& row, const Evidence& run) {
  if (row.is_overload_test || row.lost <= row.unsent + row.dropped_by_receiver) return std::nullopt;
  if (row.missed_loss_limit) return Error(*row.missed_loss_limit);
  if (run.allows_loss) return std::nullopt;
  return Error(were_lost(row.lost), row.cause_of_loss,
               row.is_confirmed
                   ? "if some loss is expected, set a limit, such as --require 'lost<=5%'"
                   : "if some loss is expected, run each direction apart, with a limit on lost at "
                     "its receiver");
}

// A device is excused if any fair way of comparing the two puts it at half or more.
bool lags_behind(const DeviceShare& device, const DeviceShare& best, std::uint64_t size_bytes) {
  // In a short run, one interruption of a thread can halve its rate.
  constexpr double long_run_seconds = 0.25;
  constexpr double shortest_seconds = 0.002;
  const double seconds = device.seconds >= long_run_seconds
                             ? device.seconds
                             : device.seconds - device.descheduled_seconds;
  if (seconds < shortest_seconds || best.messages_per_second <= 0) return false;
  const double ratio =
      device.messages_per_second * device.seconds / seconds / best.messages_per_second;
  if (device.offered_per_second && best.offered_per_second)
    return ratio * *best.offered_per_second / *device.offered_per_second < 0.5;

  const bool has_links = device.link_bits_per_second > 0.0 && best.link_bits_per_second > 0.0;
  const double for_link =
      has_links ? ratio * *best.link_bits_per_second / *device.link_bits_per_second : ratio;
  // A device that fills most of its link is held back by that, and not by its threads.
  const bool best_is_full =
      has_links && best.messages_per_second * static_cast<double>(size_bytes) * 8 >
                       *best.link_bits_per_second / 2;
  return for_link < 0.5 && (best_is_full || ratio * best.threads / device.threads < 0.5);
}

Failure slow_device(const RowEvidence& row, const Evidence& /*run*/) {
  const auto gigabits = [&](const DeviceShare& device) {
    return device.messages_per_second * static_cast<double>(row.size_bytes) * 8 / 1e9;
  };
  for (const DeviceShare& device : row.devices)
    for (const DeviceShare& best : row.devices)
      if (lags_behind(device, best, row.size_bytes))
        return Error(fmt::format("{} carried under half of {}'s share", device.name, best.name),
                     fmt::format("{:.3g} against {:.3g} Gbit/s, at {} bytes", gigabits(device),
                                 gigabits(best), row.size_bytes),
                     "test it alone, with --details");
  return std::nullopt;
}

Failure impossible_timestamps(const RowEvidence& row, const Evidence& /*run*/) {
  if (row.impossible_timestamps * 100 <= row.samples) return std::nullopt;
  return Error(
      "the device's timestamps cannot be trusted",
      fmt::format("{} of {} lie outside their round trips", row.impossible_timestamps, row.samples),
      "leave out --timestamps adapter");
}

Failure partial_row(const RowEvidence& row, const Evidence& /*run*/) {
  return row.partial ? Failure("a row is partial") : std::nullopt;
}

Failure first_failure(const Evidence& run) {
  if (run.stop) return run.stop;
  if (run.rows.empty() && run.needs_rows)
    return Error("no row was measured", "the run ended before its first result");
  // The rules are ordered so that the cause that explains the most is reported.
  constexpr std::array rules{
      path_died,      dead_qps, dead_flow,   requests_never_left,   nothing_measured, no_rate_found,
      untested_flows, loss,     slow_device, impossible_timestamps, partial_row};
  for (const auto rule : rules)
    for (const RowEvidence& row : run.rows)
      if (Failure failure = rule(row, run)) return failure;
  return run.peer_failure ? Failure(*run.peer_failure) : std::nullopt;
}

Failure missed_limits(const Evidence& run) {
  std::vector<std::string> misses;
  for (const RowEvidence& row : run.rows)
    misses.insert(misses.end(), row.missed_limits.begin(), row.missed_limits.end());
  misses.insert(misses.end(), run.missed_limits.begin(), run.missed_limits.end());
  if (misses.empty()) return std::nullopt;
  return Error(
      misses.front() +
      (misses.size() > 1 ? fmt::format("; {} more limits were missed", misses.size() - 1) : ""));
}

// Describes the bad flows of the row that has the most.
std::vector<std::string> bad_flows(const Evidence& run, const Error& failure) {
  const auto badness = [](const RowEvidence& row) {
    return std::pair(row.flows.count(Health::dead), row.flows.count(Health::lossy));
  };
  const auto row = std::ranges::max_element(run.rows, {}, badness);
  if (row == run.rows.end()) return {};
  std::vector<std::string> sentences;
  std::size_t named = 0;
  for (const FlowEvidence& flow : row->flows.named()) {
    if ((flow.health != Health::lossy && flow.health != Health::dead) ||
        named == FlowTotals::most_named)
      continue;
    ++named;
    if (!contains(failure.what(), name_of_flow(flow)))
      sentences.push_back(describe_flow(flow, row->flows));
  }
  if (const auto [dead, lossy] = badness(*row); dead + lossy > named)
    sentences.push_back(fmt::format("--details lists {} more such flows", dead + lossy - named));
  return sentences;
}

}  // namespace

Verdict judge(const Evidence& evidence) {
  Verdict verdict{.failure = first_failure(evidence)};
  if (!verdict.failure) {
    verdict.failure = missed_limits(evidence);
    verdict.is_own_limit = verdict.failure.has_value();
  }
  if (verdict.failure) verdict.flows = bad_flows(evidence, *verdict.failure);
  verdict.findings = notices_of(evidence, verdict.failure.has_value());
  return verdict;
}

}  // namespace perftest
