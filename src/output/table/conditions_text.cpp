#include "output/table/conditions_text.h"

#include <fmt/format.h>

#include "util/text.h"

namespace perftest {
namespace {

std::string conditions_line(Side side, const std::optional<Conditions>& end) {
  if (!end) return {};
  std::vector<std::string> parts;
  if (end->link_bits_per_second)
    parts.push_back(fmt::format("link {:g} Gbit/s", *end->link_bits_per_second / 1e9));
  if (end->mtu_bytes && end->port_mtu_bytes > end->mtu_bytes)
    parts.push_back(
        fmt::format("MTU {:g} of the port's {:g}", *end->mtu_bytes, *end->port_mtu_bytes));
  else if (end->mtu_bytes)
    parts.push_back(fmt::format("MTU {:g}", *end->mtu_bytes));
  if (const std::string pcie = show_pcie(end->pcie_gigatransfers, end->pcie_lanes); !pcie.empty())
    parts.push_back("PCIe " + pcie);
  if (end->numa_distance) parts.push_back(fmt::format("NUMA distance {:g}", *end->numa_distance));
  if (end->governor) parts.push_back("governor " + *end->governor);
  return fmt::format(" The {}: {}\n", name_in(side_names, side), join(parts, ", "));
}

// Upstream perftest reports no conditions, but its offer shows when its MTU is the lower one.
std::optional<Finding> mtu_finding(const RunResult& record) {
  if (!record.local || !record.local->port_mtu_bytes) return std::nullopt;
  const Plan& plan = record.plan;
  const double own_bytes = *record.local->port_mtu_bytes;
  if (plan.measured().role.peer == PeerKind::perftest && plan.measured().path.has_peers_mtu)
    return mtu_mismatch(plan.measured().role.side, own_bytes, plan.measured().path.mtu_bytes);
  if (!record.remote || !record.remote->port_mtu_bytes) return std::nullopt;
  return mtu_mismatch(plan.measured().role.side, own_bytes, *record.remote->port_mtu_bytes);
}

}  // namespace

std::vector<Finding> findings_of(const RunResult& record) {
  std::vector<Finding> findings = record.verdict.findings;
  const auto add = [&](const std::optional<Conditions>& end, Side side) {
    if (!end) return;
    for (Finding& finding : findings_in(*end, side)) findings.push_back(std::move(finding));
  };
  add(record.local, record.plan.measured().role.side);
  add(record.remote, other(record.plan.measured().role.side));
  if (const auto finding = mtu_finding(record)) findings.push_back(*finding);
  for (Finding& finding : late_generators_in(record.rows)) findings.push_back(std::move(finding));
  if (const auto finding = short_run_in(record.rows)) findings.push_back(*finding);
  return findings;
}

std::string show_pcie(Conditions::Figure gigatransfers, Conditions::Figure lanes) {
  return gigatransfers && lanes ? fmt::format("{:g} GT/s x{:g}", *gigatransfers, *lanes) : "";
}

std::string conditions_text(const RunResult& record) {
  const Side side = record.plan.measured().role.side;
  std::string text =
      conditions_line(side, record.local) + conditions_line(other(side), record.remote);
  const auto findings = findings_of(record);
  if (!findings.empty()) text += "\n Findings\n";
  for (const Finding& finding : findings)
    text += fmt::format("   {:<12}{}\n", finding.side ? name_in(side_names, *finding.side) : "run",
                        finding.evidence);
  return text;
}

}  // namespace perftest
