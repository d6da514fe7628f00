#include "backend/frames/steering.h"

#include <fmt/format.h>

#include <utility>

#include "util/error.h"

namespace perftest {
namespace {

[[noreturn]] void fail_rule(const DeviceIdentity& device, std::size_t number, int code) {
  if (code == EPERM && !is_interface(device.kind) && number == 1)
    throw lacks_raw_capability(device.name);
  const char* fix = "";
  if (device.name.starts_with("mlx4"))
    fix = "mlx4 steers only when mlx4_core is loaded with log_num_mgm_entry_size=-1";
  if (number > 1 && (code == ENOMEM || code == ENOSPC))
    fix = "its table may be full: ask for fewer";
  throw system_failure(fmt::format("cannot create steering rule {} on {}", number, device.name),
                       code, fix);
}

}  // namespace

Steering::Steering(const QpSet& qp_set, const RawPlan& plan, std::uint8_t port)
    : qp_set_(&qp_set),
      port_(qp_set.device->raw()),
      plan_(&plan),
      match_{.own = plan.headers, .matches_class = plan.matches_class, .port = port} {}

Steering::~Steering() {
  while (rules() > 0) remove_last_rule();
  if (group_) port_->detach(qp_set_->qps.front().qp, *group_);
}

void Steering::install() {
  reserve(plan_->rule_count() + 3);
  if (plan_->multicast) join_group();
  for (std::uint32_t flow = 0; flow < plan_->rule_count(); ++flow) {
    Rule rule = rule_for_flow(match_, flow);
    add(rule, flow % qp_set_->qps.size());
  }
  for (const auto& [wanted, type] : {std::pair(plan_->promiscuous, IBV_FLOW_ATTR_ALL_DEFAULT),
                                     std::pair(plan_->sniffer, IBV_FLOW_ATTR_SNIFFER)}) {
    Rule rule(type, match_.port);
    if (wanted) add(rule);
  }
}

// Vendors' kernels attach a raw packet QP to a group. Linux attaches only UD QPs, and answers
// EINVAL, so there a rule on the group's MAC brings the same frames.
void Steering::join_group() {
  const Mac& mac = match_.own.source.mac;
  const ibv_gid group = group_gid(mac);
  const int code = port_->attach(qp_set_->qps.front().qp, group);
  if (code == 0) {
    group_ = group;
    return;
  }
  if (code != EINVAL) throw system_failure("cannot join the group " + show(mac), code);
  Rule rule = rule_for_group(mac, match_.port);
  add(rule);
}

void Steering::add(Rule& rule, std::size_t qp) {
  ibv_flow* flow = port_->create_flow(qp_set_->qps[qp].qp, rule.attributes());
  if (flow == nullptr) [[unlikely]] {
    const int code = errno;
    fail_rule(qp_set_->device->identity(), flows_.size() + 1, code);
  }
  flows_.push_back(flow);
}

}  // namespace perftest
