#include "result/findings.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "host/port_counters.h"
#include "util/text.h"

namespace perftest {
namespace {

using Observation = std::optional<std::string>;

Observation degraded_pcie(const Conditions& end) {
  if (!end.pcie_gigatransfers || !end.pcie_lanes || !end.best_pcie_gigatransfers ||
      !end.best_pcie_lanes)
    return std::nullopt;
  if (end.pcie_gigatransfers >= end.best_pcie_gigatransfers &&
      end.pcie_lanes >= end.best_pcie_lanes)
    return std::nullopt;
  const double gigabits = *end.pcie_bits_per_second() / 1e9;
  std::string text = fmt::format(
      "the PCIe link runs at {:g} GT/s x{:g}, and the adapter can do {:g} GT/s x{:g}",
      *end.pcie_gigatransfers, *end.pcie_lanes, *end.best_pcie_gigatransfers, *end.best_pcie_lanes);
  if (end.link_bits_per_second > gigabits * 1e9)
    text += fmt::format("; that carries about {:.0f} Gbit/s, for a port of {:g}", gigabits,
                        *end.link_bits_per_second / 1e9);
  return text;
}

Observation slow_relaxed_ordering(const Conditions& end) {
  if (!end.slow_relaxed_ordering) return std::nullopt;
  return "relaxed ordering is on, and this CPU's PCIe root port (Haswell or Broadwell) is slow "
         "with it";
}

Observation no_blueflame(const Conditions& end) {
  if (!end.no_blueflame) return std::nullopt;
  return "the adapter has no BlueFlame, so it fetches each request over PCIe, which adds latency";
}

Observation kernel_reacts(const Conditions& end) {
  if (!end.unguarded) return std::nullopt;
  return fmt::format(
      "the kernel also gets the test's frames, and may answer, deliver or forward them, which "
      "costs time; {}",
      end.unguarded == static_cast<double>(Unguarded::shares_ports)
          ? "without ports of their own they need room for a tag, so raise their size"
          : "stopping that takes CAP_NET_ADMIN, and nftables of Linux 5.13 or later");
}

Observation lacks_flow_places(const Conditions& end) {
  if (!end.lacks_flow_places) return std::nullopt;
  return "the queue and CPU of each flow are unknown; they take root or CAP_BPF, and a build with "
         "libbpf";
}

Observation unused_timestamps(const Conditions& end) {
  if (!end.has_unused_timestamps) return std::nullopt;
  return "the interface has hardware timestamps, but the kernel's were used; turn them on for all "
         "frames with hwstamp_ctl, and for --timestamps let this user read its PTP clock";
}

Observation remote_numa_node(const Conditions& end) {
  if (!end.device_numa_node || !end.traffic_numa_node ||
      end.device_numa_node == end.traffic_numa_node)
    return std::nullopt;
  return fmt::format("the traffic ran on NUMA node {:g}, and the adapter is on node {:g}{}",
                     *end.traffic_numa_node, *end.device_numa_node,
                     end.numa_distance
                         ? fmt::format(", at a distance of {:g} against 10", *end.numa_distance)
                         : "");
}

Observation distant_gpu(const Conditions& end) {
  const auto words = [](double path) {
    if (path >= static_cast<double>(PciPath::sockets)) return "across sockets";
    return path >= static_cast<double>(PciPath::cpu) ? "through the CPU"
                                                     : "through PCIe switches alone";
  };
  if (!end.gpu_index || end.gpu_path < static_cast<double>(PciPath::cpu)) return std::nullopt;
  const std::string text =
      fmt::format("the adapter reaches GPU {:g} {}", *end.gpu_index, words(*end.gpu_path));
  if (!end.nearest_gpu_index || !end.nearest_gpu_path || end.nearest_gpu_path >= end.gpu_path)
    return text + ", and no visible GPU is nearer";
  return text +
         fmt::format(", and GPU {:g} {}", *end.nearest_gpu_index, words(*end.nearest_gpu_path));
}

// Drivers count some events twice, so only the largest of the counters with one meaning is used.
Observation counter_changes(const Conditions& end, CounterKind kind) {
  std::map<std::string_view, std::uint64_t> changes;
  for (const auto& [name, change] : end.counters)
    if (const auto meaning = meaning_of(name); meaning && meaning->kind == kind && change > 0)
      changes[meaning->counts] = std::max(changes[meaning->counts], change);
  std::vector<std::string> parts;
  parts.reserve(changes.size());
  for (const auto& [counts, change] : changes)
    parts.push_back(fmt::format("{}: {}", counts, change));
  if (parts.empty()) return std::nullopt;
  return "the port counted " + join(parts, "; ");
}

Observation descheduled(const Conditions& end) {
  constexpr double least_share = 0.01;
  constexpr double least_seconds = 0.001;
  if (!end.loop_seconds ||
      end.descheduled_seconds < std::max(least_seconds, least_share * *end.loop_seconds))
    return std::nullopt;
  return fmt::format(
      "the loop was off its CPU for {:.1f} ms of {:.1f} ms; give it a core of its own",
      *end.descheduled_seconds * 1e3, *end.loop_seconds * 1e3);
}

Observation crowded(const Conditions& end) {
  if (!end.cores || end.threads <= end.cores) return std::nullopt;
  return fmt::format("{:g} threads took turns on {:g} CPU{}", *end.threads, *end.cores,
                     end.cores == 1 ? "" : "s");
}

// An empty poll costs less than a post, so polls under this share take a few percent of the time.
Observation bound_by_cpu(const Conditions& end) {
  constexpr double fewest_messages = 1000;
  constexpr double most_share = 0.02;
  if (end.sent_messages < fewest_messages || !end.empty_polls || !end.sent_size_bytes ||
      *end.empty_polls > most_share * *end.sent_messages)
    return std::nullopt;
  return fmt::format(
      "the sender's CPU set the pace: in {:.0f} messages of {:.0f} bytes it had to wait for the "
      "device on {:.0f} polls",
      *end.sent_messages, *end.sent_size_bytes, *end.empty_polls);
}

}  // namespace

std::vector<Finding> findings_in(const Conditions& conditions, std::optional<Side> side) {
  std::vector<Finding> findings;
  const auto add = [&](const char* kind, const Observation& evidence) {
    if (evidence) findings.push_back({kind, side, *evidence});
  };
  add("degraded_pcie", degraded_pcie(conditions));
  add("slow_relaxed_ordering", slow_relaxed_ordering(conditions));
  add("no_blueflame", no_blueflame(conditions));
  add("kernel_reacts", kernel_reacts(conditions));
  add("unknown_places", lacks_flow_places(conditions));
  add("unused_timestamps", unused_timestamps(conditions));
  add("remote_numa_node", remote_numa_node(conditions));
  add("distant_gpu", distant_gpu(conditions));
  add("bad_link", counter_changes(conditions, CounterKind::link));
  add("retransmissions", counter_changes(conditions, CounterKind::retransmission));
  add("congestion", counter_changes(conditions, CounterKind::congestion));
  add("pauses", counter_changes(conditions, CounterKind::pause));
  add("too_many_threads", crowded(conditions));
  add("descheduled", descheduled(conditions));
  add("cpu_bound", bound_by_cpu(conditions));
  return findings;
}

std::optional<Finding> mtu_mismatch(Side side, double own_bytes, double peer_bytes) {
  if (own_bytes == peer_bytes) return std::nullopt;
  const Side lower = own_bytes < peer_bytes ? side : other(side);
  return Finding{
      .kind = "mtu_mismatch",
      .side = lower,
      .evidence = fmt::format("its MTU of {:g} is below the {}'s {:g}, and limits the path",
                              std::min(own_bytes, peer_bytes), name_in(side_names, other(lower)),
                              std::max(own_bytes, peer_bytes))};
}

std::optional<Finding> short_run_in(std::span<const Measurement> rows) {
  constexpr double trusted_seconds = 0.1;
  double shortest = trusted_seconds;
  for (const Measurement& row : rows) shortest = std::min(shortest, row.seconds.value_or(shortest));
  if (shortest >= trusted_seconds) return std::nullopt;
  return Finding{.kind = "short_run",
                 .evidence = fmt::format("a row was measured for only {:.3f} ms, so one "
                                         "interruption can change it; run for 100 ms or more",
                                         shortest * 1e3)};
}

std::vector<Finding> late_generators_in(std::span<const Measurement> rows) {
  std::vector<Finding> findings;
  for (const Measurement& row : rows)
    if (row.generator_fell_behind())
      findings.push_back({.kind = "generator_behind",
                          .evidence = fmt::format(
                              "at {:.0f} a second the generator posted {} of {} requests late, "
                              "with room in its queue; that delay is ours, and not the fabric's",
                              row.load->offered_per_second, row.load->late, row.messages)});
  return findings;
}

}  // namespace perftest
