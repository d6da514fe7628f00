#include "result/notices.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "result/merge.h"
#include "util/text.h"

namespace perftest {
namespace {

template <class Number>
Number sum_of(const Evidence& run, Number RowEvidence::* member) {
  Number sum = 0;
  for (const RowEvidence& row : run.rows) sum += row.*member;
  return sum;
}

void add_loss(std::vector<Finding>& findings, const Evidence& run, bool has_failed) {
  const std::uint64_t lost = sum_of(run, &RowEvidence::lost);
  // A search's rows lose no more than their goals, or the run fails.
  if (lost == 0 || run.rows.back().search) return;
  const std::uint64_t offered = std::max(lost, sum_of(run, &RowEvidence::offered_messages));
  std::string text = describe_loss(lost, offered);
  std::optional<std::uint64_t> to_server;
  std::optional<std::uint64_t> to_client;
  for (const RowEvidence& row : run.rows) {
    add_known(to_server, row.to_server.lost);
    add_known(to_client, row.to_client.lost);
  }
  if (const std::string place = place_of_loss(to_server, to_client); !place.empty())
    text += ": " + place;
  if (const std::uint64_t unsent = sum_of(run, &RowEvidence::unsent); unsent > 0)
    text += fmt::format("; {} of them were never sent", unsent);
  if (const std::uint64_t ours = sum_of(run, &RowEvidence::dropped_by_receiver); ours > 0)
    text += fmt::format("; our own receiver dropped {} of them, and not the path", ours);
  findings.push_back({.kind = "loss", .evidence = text, .is_on_stderr = true});

  // Overload spreads over the flows, so loss on a few of them points at their path.
  const FlowTotals& flows = run.rows.back().flows;
  if (has_failed || 2 * flows.count(Health::lossy) > flows.total()) return;
  for (const FlowEvidence& flow : flows.named())
    if (flow.health == Health::lossy)
      findings.push_back(
          {.kind = "loss", .evidence = describe_flow(flow, flows), .is_on_stderr = true});
}

void add_slow_flows(std::vector<Finding>& findings, const Evidence& run) {
  const auto add = [&](std::string text) {
    findings.push_back({.kind = "slow_flow", .evidence = std::move(text), .is_on_stderr = true});
  };
  std::set<std::uint32_t> named;
  std::size_t most = 0;
  for (const RowEvidence& row : run.rows) {
    most = std::max(most, row.flows.count(Health::slow));
    for (const FlowEvidence& flow : row.flows.named())
      if (flow.health == Health::slow && named.size() < FlowTotals::most_named &&
          named.insert(flow.ports.source).second)
        add(describe_flow(flow, row.flows));
  }
  if (most > named.size()) add(fmt::format("{} more flows are slow", most - named.size()));
}

void add_uneven_spread(std::vector<Finding>& findings, const Evidence& run) {
  if (run.rows.empty()) return;
  const RowEvidence& row = run.rows.back();
  for (const auto& [side, spread] : {std::pair(Side::server, row.to_server.spread),
                                     std::pair(Side::client, row.to_client.spread)})
    if (spread && spread->is_uneven())
      findings.push_back({.kind = "uneven_spread",
                          .side = side,
                          .evidence = describe_spread(*spread) +
                                      "; check the RSS table, and that its hash takes the ports",
                          .is_on_stderr = true});
}

void add_unmet_background_rate(std::vector<Finding>& findings, const Evidence& run) {
  const auto offered = run.background_limit_bits_per_second;
  for (const RowEvidence& row : run.rows)
    if (const auto carried = row.background_bits_per_second;
        offered && carried && *carried < 0.9 * *offered) {
      findings.push_back(
          {.kind = "unmet_rate",
           .evidence = fmt::format("--background-rate offered {:.3g} Gbit/s, and {:.3g} Gbit/s "
                                   "arrived while latency was measured",
                                   *offered / 1e9, *carried / 1e9),
           .is_on_stderr = true});
      return;
    }
}

void add_unmet_rate(std::vector<Finding>& findings, const Evidence& run) {
  const auto share = [](const RowEvidence& row) {
    return row.limit_per_second && row.outward_per_second && !row.partial
               ? *row.outward_per_second / *row.limit_per_second
               : 1.0;
  };
  const auto worst = std::ranges::min_element(run.rows, {}, share);
  if (worst == run.rows.end() || share(*worst) >= 0.95) return;
  const double gigabits = static_cast<double>(worst->size_bytes) * 8 / 1e9;
  findings.push_back(
      {.kind = "unmet_rate",
       .evidence = fmt::format(
           "at {} bytes the rate limit offered {:.3g} Gbit/s ({:.0f} messages a "
           "second), and the run achieved {:.3g} Gbit/s ({:.0f})",
           worst->size_bytes, *worst->limit_per_second * gigabits, *worst->limit_per_second,
           *worst->outward_per_second * gigabits, *worst->outward_per_second),
       .is_on_stderr = true});
}

}  // namespace

std::string describe_loss(std::uint64_t lost, std::uint64_t offered) {
  return fmt::format("lost {} of {} messages ({:.3g}%)", lost, offered,
                     100 * static_cast<double>(lost) / static_cast<double>(offered));
}

std::string name_of_flow(const FlowEvidence& flow) {
  return fmt::format("the flow from port {} to {} is {}", flow.ports.source, flow.ports.destination,
                     name_in(health_names, flow.health));
}

std::string describe_flow(const FlowEvidence& flow, const FlowTotals& all) {
  std::string text = name_of_flow(flow) + ": ";
  if (flow.health == Health::slow)
    return text + fmt::format("its median is {:.2f} us, against {:.2f} for a typical flow",
                              flow.median_ns.value_or(0) / 1e3,
                              all.reference_ns().value_or(0) / 1e3);
  if (flow.stopped_at) text += fmt::format("it stopped {:.2f} s into the run", *flow.stopped_at);
  if (!flow.lost) return flow.stopped_at ? text : text + "nothing came on it";
  text += fmt::format("{}{} lost", flow.stopped_at ? ", with " : "", *flow.lost);
  if (!flow.place_of_loss.empty()) text += " (" + flow.place_of_loss + ")";
  if (flow.delivered) text += fmt::format(", {} delivered", *flow.delivered);
  if (flow.late > 0) text += fmt::format(", and {} answered too late", flow.late);
  return text;
}

std::vector<Finding> notices_of(const Evidence& run, bool has_failed) {
  std::vector<Finding> findings;
  const auto add = [&](bool holds, const char* kind, std::string text, bool is_on_stderr = true) {
    if (holds) findings.push_back({kind, std::nullopt, std::move(text), is_on_stderr});
  };
  add_loss(findings, run, has_failed);
  add_slow_flows(findings, run);
  add_unmet_rate(findings, run);
  add_unmet_background_rate(findings, run);
  add_uneven_spread(findings, run);
  for (const RowEvidence& row : run.rows)
    if (const auto limit = row.search ? describe_limit(*row.search, row.size_bytes) : std::nullopt)
      add(true, "search_limit", *limit);

  const auto most_held = std::ranges::max_element(run.rows, {}, &RowEvidence::credit_wait);
  const double credit_wait = most_held == run.rows.end() ? 0 : most_held->credit_wait;
  add(credit_wait > 0.2, "credit_bound",
      fmt::format("the sender waited for receive credits for {:.0f}% of the time; {}",
                  100 * credit_wait,
                  run.receives_into_socket
                      ? "unless the path is the limit, raise net.core.rmem_default at the receiver"
                      : "give the receiver a deeper queue"));
  // Scripts run plain UC writes and upstream peers daily, and some fail on any text on stderr.
  add(!std::ranges::all_of(run.rows, &RowEvidence::is_confirmed), "unconfirmed",
      run.is_raw ? "this side counts what it sent, and cannot know what arrived: see the "
                   "other side's result"
                 : "the figures are of what was sent, and how much of it arrived is unconfirmed",
      run.is_raw);
  add(std::ranges::any_of(run.rows, &RowEvidence::lacks_sequence_numbers), "unconfirmed",
      "these frames carry no sequence numbers, so this side cannot know how many were lost");
  add(std::ranges::any_of(run.rows, &RowEvidence::is_untimed), "untimed",
      "the messages came all at once, so this side has no rate and shows 0; send more of them",
      run.is_raw);
  const std::uint64_t copies = sum_of(run, &RowEvidence::duplicated);
  add(copies > 0, "duplicates",
      fmt::format(
          "{} came twice, and the copies are left out; look for a loop or a mirror on the path",
          counted(copies, "frame")));
  const std::uint64_t unseen = sum_of(run, &RowEvidence::frames_before_joining);
  add(unseen > 0, "joined_late",
      fmt::format("the stream began before this side listened, so its first {} frames are "
                  "unconfirmed, and left out",
                  unseen));
  const double stalled = sum_of(run, &RowEvidence::stalled_seconds);
  add(stalled > 0, "stalled",
      fmt::format(
          "one side did not respond for {:.1f} s, which counts in the period and lowers its rate",
          stalled));
  const std::uint64_t stamps = sum_of(run, &RowEvidence::impossible_timestamps);
  add(stamps > 0, "impossible_timestamps",
      fmt::format("{} of the device's timestamps lay outside their round trips, and were left out",
                  stamps),
      false);
  add(run.shared_cpus.has_value(), "shared_cpu",
      fmt::format("the two ends share CPU {}, so the figures include their waits for it; give "
                  "each a core of its own",
                  run.shared_cpus.value_or("")));
  return findings;
}

}  // namespace perftest
