#include "archive/saved_evidence.h"

#include <algorithm>
#include <cstdint>
#include <string>

#include "util/text.h"

namespace perftest {
namespace {

std::uint64_t count_in(const Tree& tree, const char* name) {
  return value_of<std::uint64_t>(tree, name).value_or(0);
}

bool flag_in(const Tree& tree, const char* name) { return value_of<bool>(tree, name) == true; }

FlowEvidence flow_in(const Tree& flow) {
  const auto* const name = std::ranges::find(health_names, text_in(flow, "health"));
  auto health =
      name == health_names.end() ? Health::good : static_cast<Health>(name - health_names.begin());
  if (health == Health::good && value_of<std::uint64_t>(flow, "messages") == 0U)
    health = Health::untested;
  return {.ports = {value_of<std::uint32_t>(flow, "source_port").value_or(0),
                    value_of<std::uint32_t>(flow, "destination_port").value_or(0)},
          .health = health,
          .lost = value_of<std::uint64_t>(flow, "lost"),
          .stopped_at = value_of<double>(flow, "stopped_at_seconds"),
          .median_ns = value_of<double>(member_of(flow, "latency_ns"), "p50")};
}

DeviceShare device_in(const Tree& device) {
  return {.name = text_in(device, "name"),
          .threads = std::max(device.at("threads").get<std::uint32_t>(), 1U),
          .messages_per_second = device.at("messages_per_second"),
          .seconds = device.at("seconds"),
          .descheduled_seconds = device.at("descheduled_seconds"),
          .link_bits_per_second = value_of<double>(device, "link_bits_per_second"),
          .offered_per_second = value_of<double>(device, "offered_rate")};
}

bool is_overload_test(const Tree& row, const Tree& plan, bool is_bandwidth) {
  if (const auto saved = value_of<bool>(row, "overload_test")) return *saved;
  const Tree& workload = member_of(plan, "workload");
  const Tree& loads = member_of(workload, "loads");
  if (flag_in(workload, "verify")) return false;
  if (!loads.empty()) return loads.size() > 1 && member_of(row, "offered_rate") != loads.front();
  return is_bandwidth && !member_of(workload, "duration_seconds").is_null() &&
         member_of(plan, "pace").is_null();
}

bool has_latency_figures(const Tree& plan) {
  return value_of<bool>(plan, "has_figures").value_or(text_in(plan, "side") != "server");
}

RowEvidence row_in(const Tree& row, const Tree& plan, bool is_bandwidth) {
  const auto lost = value_of<std::uint64_t>(row, "lost");
  const auto rate = value_of<double>(row, "messages_per_second");
  const std::uint64_t messages = count_in(row, "messages");
  RowEvidence evidence{
      .size_bytes = count_in(row, "size_bytes"),
      .is_measured = is_bandwidth
                         ? messages > 0 && rate != 0.0
                         : !member_of(row, "latency_ns").is_null() || !has_latency_figures(plan),
      .partial = flag_in(row, "partial"),
      .stopped_at = value_of<double>(row, "stopped_at_seconds"),
      .lost = lost.value_or(0),
      .offered_messages =
          value_of<std::uint64_t>(row, "offered_messages").value_or(messages + lost.value_or(0)),
      .unsent = count_in(member_of(row, "load"), "unsent"),
      .dropped_by_receiver =
          value_of<std::uint64_t>(row, "dropped_by_receiver")
              .value_or(std::min(lost.value_or(0),
                                 count_in(member_of(row, "strays"), "dropped_from_ring"))),
      .is_overload_test = is_overload_test(row, plan, is_bandwidth),
      .is_confirmed = value_of<bool>(row, "confirmed")
                          .value_or(lost || !is_bandwidth || !flag_in(plan, "sends")),
      .samples = count_in(row, "samples"),
      .impossible_timestamps = count_in(row, "timestamps_left_out")};
  for (const Tree& direction : member_of(row, "directions"))
    if (direction == 0) evidence.is_measured = false;
  if (is_bandwidth && flag_in(plan, "sends") && text_in(row, "direction") != "both") {
    evidence.limit_per_second = value_of<double>(row, "offered_rate");
    evidence.outward_per_second = rate;
  }
  evidence.is_untimed = is_bandwidth && messages > 0 && !rate && !evidence.partial;
  for (const Tree& flow : member_of(row, "flows")) {
    evidence.flows.add(flow_in(flow));
    evidence.duplicated += count_in(flow, "duplicated");
  }
  for (const Tree& device : member_of(row, "devices"))
    evidence.devices.push_back(device_in(device));
  return evidence;
}

}  // namespace

Evidence evidence_in(const Tree& document) {
  const Tree& plan = member_of(document, "plan");
  const Tree& workload = member_of(plan, "workload");
  const bool is_bandwidth = text_in(document, "tool").ends_with("_bw");
  const bool is_endless = flag_in(workload, "for_ever");
  const std::string required = line_of(member_of(member_of(plan, "output"), "require"));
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
  for (const Tree& row : document.at("results"))
    evidence.rows.push_back(row_in(row, plan, is_bandwidth));
  return evidence;
}

}  // namespace perftest
