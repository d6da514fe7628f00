#include "output/saved/saved_evidence.h"

#include <algorithm>
#include <string>

#include "result/fields.h"
#include "util/error.h"
#include "util/text.h"

namespace perftest {
namespace {

bool flag_in(const Tree& tree, const char* name) { return value_of<bool>(tree, name) == true; }

bool is_overload_test(const Measurement& row, const Tree& plan, bool is_bandwidth) {
  const Tree& workload = member_of(plan, "workload");
  const Tree& loads = member_of(workload, "loads");
  if (flag_in(workload, "verify")) return false;
  if (!loads.empty()) return loads.size() > 1 && row.offered_load() != loads.front().get<double>();
  return is_bandwidth && !member_of(workload, "duration_seconds").is_null() &&
         member_of(plan, "pace").is_null();
}

bool has_latency_figures(const Tree& plan) {
  return value_of<bool>(plan, "has_figures").value_or(text_in(plan, "side") != "server");
}

RowEvidence row_in(RowInFile& saved, const Tree& plan, bool is_bandwidth) {
  Measurement& row = saved.row;
  const bool sends_stream = is_bandwidth && flag_in(plan, "sends");
  if (!saved.says_if_confirmed) row.is_confirmed = row.lost || !sends_stream;
  if (!saved.says_if_overload_test)
    row.is_overload_test = is_overload_test(row, plan, is_bandwidth);

  RowEvidence evidence = evidence_of(row);
  evidence.is_measured =
      is_bandwidth ? row.messages > 0 && row.messages_per_second != 0.0 && !saved.has_idle_direction
                   : row.latency_ns.p50 || !has_latency_figures(plan);
  evidence.is_untimed =
      is_bandwidth && row.messages > 0 && !row.messages_per_second && !row.partial && !row.search;
  // The file shows what a rate limit achieved only for a one-way stream from this side.
  if (sends_stream && !row.both_directions)
    evidence.outward_per_second = row.messages_per_second;
  else
    evidence.limit_per_second.reset();
  return evidence;
}

}  // namespace

RowInFile read_row(const Tree& json, std::vector<FlowResult> flows) {
  RowInFile saved{.row = read_measurement(json),
                  .says_if_confirmed = !member_of(json, "confirmed").is_null(),
                  .says_if_overload_test = !member_of(json, "overload_test").is_null()};
  Measurement& row = saved.row;
  row.size_bytes = json.at("size_bytes");
  for (const auto& figure : {row.bits_per_second, row.messages_per_second, row.latency_ns.p50,
                             row.latency_ns.mean, row.latency_ns.p99})
    if (figure && *figure < 0)
      throw Error("the result is damaged", "a rate or a latency is negative");
  row.flows = std::move(flows);
  for (const FlowResult& flow : row.flows) row.duplicated += flow.count.duplicated.value_or(0);
  for (const Tree& direction : member_of(json, "directions"))
    saved.has_idle_direction = saved.has_idle_direction || direction == 0;
  if (member_of(json, "offered_messages").is_null())
    row.offered_messages = row.messages + row.lost.value_or(0);
  if (!row.dropped_by_receiver && row.strays)
    row.dropped_by_receiver = std::min(row.lost, row.strays->dropped_from_ring);
  row.lost_share = row.share_lost();
  return saved;
}

Evidence evidence_in(const Tree& document, std::span<RowInFile> rows) {
  const Tree& plan = member_of(document, "plan");
  const Tree& workload = member_of(plan, "workload");
  const bool is_bandwidth = text_in(document, "tool").ends_with("_bw");
  const bool is_endless = flag_in(workload, "for_ever");
  const std::string required = text_of(member_of(member_of(plan, "output"), "require"));
  Evidence evidence{
      .needs_rows =
          is_bandwidth ? !is_endless || flag_in(plan, "sends") : has_latency_figures(plan),
      .is_timed = !member_of(workload, "duration_seconds").is_null(),
      .is_raw = !member_of(plan, "raw").is_null(),
      .allows_loss = value_of<bool>(workload, "allows_loss").value_or(contains(required, "lost")),
      .has_one_load = member_of(workload, "loads").size() == 1,
      .may_be_idle = flag_in(member_of(plan, "control"), "connectionless"),
      .goes_on = is_endless};
  if (const std::string status = document.at("status"); status != "complete")
    evidence.stop = Error(value_of<std::string>(document, "reason").value_or(status));
  for (RowInFile& row : rows) evidence.rows.push_back(row_in(row, plan, is_bandwidth));
  return evidence;
}

}  // namespace perftest
