#include "backend/verbs/setup/connection.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "backend/verbs/setup/gids.h"
#include "backend/verbs/setup/qp_set.h"
#include "util/error.h"
#include "util/mtu.h"

namespace perftest {
namespace {

constexpr std::uint8_t most_retries = 7;
constexpr std::uint8_t hop_limit = 255;

// Returns text such as ", GID 192.0.2.1, from GID 198.51.100.2 at index 3", or "" with no address.
std::string both_addresses(const Device& device, const ibv_ah_attr& vector) {
  if (vector.is_global == 0) return vector.dlid == 0 ? "" : fmt::format(", LID {}", vector.dlid);
  std::string text = ", GID " + show_gid(std::bit_cast<Gid>(vector.grh.dgid));
  for (const GidEntry& own : gid_table(device, vector.port_num))
    if (own.index == vector.grh.sgid_index)
      text += fmt::format(", from GID {} at index {}", show_gid(own.gid), own.index);
  return text;
}

}  // namespace

unsigned remote_access(const StreamPlan& plan) {
  const Operation operation = plan.workload.operation();
  if (is_atomic(operation)) return IBV_ACCESS_REMOTE_ATOMIC;
  if (operation == Operation::read) return IBV_ACCESS_REMOTE_READ;
  return operation == Operation::write ? IBV_ACCESS_REMOTE_WRITE : 0;
}

unsigned qp_access(const StreamPlan& plan) {
  return remote_access(plan) | (plan.queues.has_counters ? IBV_ACCESS_REMOTE_WRITE : 0);
}

void check_reachable(const QpAddress& local, const QpAddress& remote) {
  if (local.gid.has_value() != remote.gid.has_value())
    throw Error("only one side is addressed by GID", {},
                "use ports of the same link type, and give -x on both sides or on neither");
  if (local.gid && remote.gid && is_ipv4(*local.gid) != is_ipv4(*remote.gid))
    throw Error("one side's GID is an IPv4 address and the other's is not", {},
                "choose GIDs of one family with -x");
}

ibv_ah_attr address_vector(const Path& path, const QpAddress& remote) {
  ibv_ah_attr vector{.dlid = path.destination_lid.value_or(remote.lid),
                     .sl = path.service_level,
                     .static_rate = path.static_rate,
                     .port_num = path.port};
  if (path.gid_index && remote.gid) {
    vector.is_global = 1;
    vector.grh = {.dgid = std::bit_cast<ibv_gid>(*remote.gid),
                  .flow_label = path.flow_labels.empty() ? 0 : path.flow_labels.front(),
                  .sgid_index = *path.gid_index,
                  .hop_limit = hop_limit,
                  .traffic_class = path.traffic_class};
  }
  return vector;
}

ibv_qp_attr receiving_attributes(const Path& path, const QpAddress& local,
                                 const QpAddress& remote) {
  return {.qp_state = IBV_QPS_RTR,
          .path_mtu = static_cast<ibv_mtu>(mtu_code_of(path.mtu_bytes)),
          .rq_psn = remote.psn,
          .dest_qp_num = remote.qp_number,
          .ah_attr = address_vector(path, remote),
          .max_dest_rd_atomic = static_cast<std::uint8_t>(local.outstanding_reads),
          .min_rnr_timer = rnr_timer};
}

ibv_qp_attr sending_attributes(const Path& path, const QpAddress& local, const QpAddress& remote) {
  return {.qp_state = IBV_QPS_RTS,
          .sq_psn = local.psn,
          .max_rd_atomic = static_cast<std::uint8_t>(
              std::min(local.outstanding_reads, remote.outstanding_reads)),
          .timeout = path.ack_timeout,
          .retry_cnt = most_retries,
          .rnr_retry = most_retries};
}

void modify_qp(Device& device, ibv_qp* qp, ibv_qp_attr& attributes, int mask) {
  const int code = device.modify(qp, attributes, IBV_QP_STATE | mask);
  if (code == 0) return;
  if (attributes.qp_state == IBV_QPS_RTR) fail_to_reach(device, attributes.ah_attr, code);
  throw system_failure(attributes.qp_state == IBV_QPS_INIT
                           ? "cannot initialise a queue pair"
                           : "cannot make a queue pair ready to send",
                       code);
}

void initialise_qp(Device& device, ibv_qp* qp, const Path& path, std::optional<unsigned> access) {
  ibv_qp_attr attributes{.qp_state = IBV_QPS_INIT,
                         .qkey = default_qkey,
                         .qp_access_flags = access.value_or(0),
                         .pkey_index = path.pkey_index,
                         .port_num = path.port};
  modify_qp(device, qp, attributes,
            IBV_QP_PKEY_INDEX | IBV_QP_PORT | (access ? IBV_QP_ACCESS_FLAGS : IBV_QP_QKEY));
}

void connect_qp(Device& device, ibv_qp* qp, const Path& path, const QpAddress& local,
                const QpAddress& remote) {
  const ibv_qp_type type = qp->qp_type;
  int mask = type == IBV_QPT_UD ? 0 : IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
  if (type == IBV_QPT_RC || type == IBV_QPT_XRC_RECV)
    mask |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
  ibv_qp_attr attributes = receiving_attributes(path, local, remote);
  modify_qp(device, qp, attributes, mask);
  if (type == IBV_QPT_XRC_RECV) return;
  attributes = sending_attributes(path, local, remote);
  modify_qp(device, qp, attributes,
            type == IBV_QPT_RC || type == IBV_QPT_XRC_SEND ? reliable_sending : IBV_QP_SQ_PSN);
}

void fail_to_reach(const Device& device, const ibv_ah_attr& vector, int code) {
  const DeviceIdentity identity = device.identity();
  const std::string what = identity.name + " cannot reach the peer's address";
  if (identity.kind == DeviceKind::shared_memory)
    throw system_failure(what, code,
                         "soft0 reaches only soft0, for the same user on the same machine");
  throw system_failure(what + both_addresses(device, vector), code,
                       "check that the two devices are on one fabric, and the GID (-x)");
}

}  // namespace perftest
