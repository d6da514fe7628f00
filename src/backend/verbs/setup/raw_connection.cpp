#include "backend/verbs/setup/raw_connection.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <string>

#include "util/error.h"

namespace perftest {
namespace {

// The QPs share the rate.
void pace_packets(Device& device, ibv_qp* qp, const RawPlan& raw, std::uint32_t qps) {
  const Pace& pace = *raw.pace;
  const double frame_bytes = raw.size_mix ? raw.size_mix->mean_bytes() : raw.size_bytes;
  const double kilobits = std::round(pace.per_second * frame_bytes * 8 / 1000 / qps);
  const std::uint64_t burst_bytes =
      pace.burst_is_given ? std::uint64_t{raw.burst} * raw.size_bytes : 0;
  ibv_qp_rate_limit_attr limit{
      .rate_limit = static_cast<std::uint32_t>(std::min<double>(kilobits, UINT32_MAX)),
      .max_burst_sz = static_cast<std::uint32_t>(burst_bytes),
      .typical_pkt_sz = static_cast<std::uint16_t>(pace.typical_bytes)};
  // A rate of 0 would mean no limit.
  const bool fits = kilobits >= 1 && kilobits <= UINT32_MAX && burst_bytes <= UINT32_MAX;
  if (const int code = fits ? device.raw()->limit_rate(qp, limit) : ERANGE; code != 0)
    throw system_failure(fmt::format("{} cannot pace a queue pair at {:.0f} kbit/s",
                                     device.identity().name, kilobits),
                         code, "use --rate_limit_type SW");
}

}  // namespace

void open_raw_qp(Device& device, ibv_qp* qp, const StreamPlan& plan) {
  const RawPlan& raw = *plan.raw;
  const Path& path = plan.path;
  ibv_qp_attr attributes{.ah_attr = {.sl = path.service_level, .port_num = path.port},
                         .port_num = path.port};
  const auto become = [&](ibv_qp_state state, int mask, const char* action) {
    attributes.qp_state = state;
    if (const int code = device.modify(qp, attributes, IBV_QP_STATE | mask); code != 0)
      throw system_failure(
          fmt::format("cannot {} a raw packet queue pair", action), code,
          (mask & IBV_QP_AV) != 0
              ? "only some vendors' kernels allow that: --vlan_pcp sets a frame's priority on any"
              : "");
  };
  become(IBV_QPS_INIT, IBV_QP_PORT, "initialise");
  become(IBV_QPS_RTR, raw.has_service_level ? IBV_QP_AV : 0,
         raw.has_service_level ? "set --sl (-S) on" : "receive on");
  become(IBV_QPS_RTS, 0, "send on");
  if (plan.role.sends && raw.pace && !raw.paces_in_software())
    pace_packets(device, qp, raw, plan.workload.qps);
}

void fail_raw_qp(Device& device, std::uint8_t port, int code) {
  const std::string name = device.identity().name;
  if (code == EPERM) throw lacks_raw_capability(name);
  const auto interface = device.raw()->interface(port);
  throw system_failure(
      "cannot create a raw packet queue pair on " + name, code,
      fmt::format("if it has none, measure its interface through AF_PACKET with -d {}",
                  interface ? interface->name : "<interface>"));
}

}  // namespace perftest
