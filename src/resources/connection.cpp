#include "resources/connection.h"

#include <bit>

#include "base/error.h"
#include "resources/lanes.h"

namespace perftest {
namespace {

constexpr std::uint8_t most_retries = 7;
constexpr std::uint8_t rnr_timer = 12;  // 0.64 ms
constexpr std::uint8_t hop_limit = 255;

void become_ready_to_receive(Device& device, ibv_qp* qp, const Path& path, const Endpoint& local,
                             const Endpoint& remote) {
  ibv_qp_attr attributes{.qp_state = IBV_QPS_RTR,
                         .path_mtu = static_cast<ibv_mtu>(std::countr_zero(path.mtu_bytes / 128)),
                         .rq_psn = remote.psn,
                         .dest_qp_num = remote.qp_number,
                         .ah_attr = address_vector(path, remote),
                         .max_dest_rd_atomic = static_cast<std::uint8_t>(local.outstanding_reads),
                         .min_rnr_timer = rnr_timer};
  int mask = IBV_QP_STATE;
  if (qp->qp_type != IBV_QPT_UD)
    mask |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
  if (qp->qp_type == IBV_QPT_RC) mask |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
  if (const int code = device.modify(qp, attributes, mask); code != 0) fail_to_reach(device, code);
}

void become_ready_to_send(Device& device, ibv_qp* qp, const Path& path, const Endpoint& local,
                          const Endpoint& remote) {
  const std::uint32_t reads = std::min(local.outstanding_reads, remote.outstanding_reads);
  ibv_qp_attr attributes{.qp_state = IBV_QPS_RTS,
                         .sq_psn = local.psn,
                         .max_rd_atomic = static_cast<std::uint8_t>(reads),
                         .timeout = path.ack_timeout,
                         .retry_cnt = most_retries,
                         .rnr_retry = most_retries};
  int mask = IBV_QP_STATE | IBV_QP_SQ_PSN;
  if (qp->qp_type == IBV_QPT_RC)
    mask |= IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
  if (const int code = device.modify(qp, attributes, mask); code != 0)
    throw system_failure("cannot make a queue pair ready to send", code);
}

}  // namespace

unsigned remote_access(Verb verb) {
  switch (verb) {
    case Verb::write:
      return IBV_ACCESS_REMOTE_WRITE;
    case Verb::read:
      return IBV_ACCESS_REMOTE_READ;
    case Verb::atomic:
      return IBV_ACCESS_REMOTE_ATOMIC;
    case Verb::send:
      break;
  }
  return 0;
}

void check_reachable(const Endpoint& local, const Endpoint& remote) {
  if (local.gid.has_value() != remote.gid.has_value())
    throw Error("only one side is addressed by GID", {},
                "use ports of the same link type, and give -x on both sides or on neither");
  if (local.gid && remote.gid && is_ipv4(*local.gid) != is_ipv4(*remote.gid))
    throw Error("one side's GID is an IPv4 address and the other's is not", {},
                "choose GIDs of one family with -x");
}

ibv_ah_attr address_vector(const Path& path, const Endpoint& remote) {
  ibv_ah_attr vector{.dlid = remote.lid, .sl = path.service_level, .port_num = path.port};
  if (path.gid_index && remote.gid) {
    vector.is_global = 1;
    vector.grh = {.dgid = std::bit_cast<ibv_gid>(*remote.gid),
                  .sgid_index = *path.gid_index,
                  .hop_limit = hop_limit};
  }
  return vector;
}

void initialise_qp(Device& device, ibv_qp* qp, const Path& path, Verb verb) {
  ibv_qp_attr attributes{.qp_state = IBV_QPS_INIT,
                         .qkey = datagram_key,
                         .qp_access_flags = remote_access(verb),
                         .port_num = path.port};
  const int mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
                   (qp->qp_type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
  if (const int code = device.modify(qp, attributes, mask); code != 0)
    throw system_failure("cannot initialise a queue pair", code);
}

void connect_qp(Device& device, ibv_qp* qp, const Path& path, const Endpoint& local,
                const Endpoint& remote) {
  become_ready_to_receive(device, qp, path, local, remote);
  become_ready_to_send(device, qp, path, local, remote);
}

void fail_to_reach(const Device& device, int code) {
  const DeviceIdentity identity = device.identity();
  throw system_failure(identity.name + " cannot reach the peer's address", code,
                       identity.kind == DeviceKind::shared_memory
                           ? "soft0 reaches only soft0, for the same user on the same machine"
                           : "check that the two devices are on one fabric, and the GID (-x)");
}

}  // namespace perftest
