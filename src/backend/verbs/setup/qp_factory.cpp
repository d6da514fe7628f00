#include "backend/verbs/setup/qp_factory.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <utility>

#include "backend/verbs/setup/raw_connection.h"
#include "host/locked_memory.h"
#include "util/error.h"
#include "util/mapping.h"

namespace perftest {
namespace {

// A QpKind may override this type.
ibv_qp_type type_for(Transport transport) {
  if (transport == Transport::raw) return IBV_QPT_RAW_PACKET;
  if (transport == Transport::ud) return IBV_QPT_UD;
  return transport == Transport::uc ? IBV_QPT_UC : IBV_QPT_RC;
}

std::uint64_t send_ops_flags_for(const Workload& workload) {
  switch (workload.test.verb) {
    case Verb::send:
      return workload.immediate ? IBV_QP_EX_WITH_SEND_WITH_IMM : IBV_QP_EX_WITH_SEND;
    case Verb::write:
      return workload.immediate ? IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM : IBV_QP_EX_WITH_RDMA_WRITE;
    case Verb::read:
      return IBV_QP_EX_WITH_RDMA_READ;
    case Verb::atomic:
      break;
  }
  return workload.atomic == AtomicOperation::fetch_and_add ? IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD
                                                           : IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP;
}

}  // namespace

Handle<ibv_qp> QpFactory::attempt(QpEnd end, QpCaps& asked) const {
  const StreamPlan& plan = *plan_;
  const bool is_shared = qp_set_->srq != nullptr;
  const std::uint32_t receives = plan.role.receives ? plan.queues.receive_depth : 1;
  ibv_qp_init_attr_ex attributes{
      .send_cq = qp_set_->send_cq,
      .recv_cq = qp_set_->recv_cq != nullptr ? qp_set_->recv_cq : qp_set_->send_cq,
      .srq = qp_set_->srq,
      .cap = {.max_send_wr = plan.queues.send_depth + plan.queues.room_for_credits(),
              .max_recv_wr = is_shared ? 0 : receives,
              .max_send_sge = plan.queues.num_sge,
              .max_recv_sge = is_shared ? 0U : 1U,
              .max_inline_data = asked.inline_bytes},
      .qp_type = type_for(plan.workload.transport),
      .comp_mask = IBV_QP_INIT_ATTR_PD,
      .pd = pd_};
  if (asked.posting == Posting::qp_ex) {
    attributes.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
    attributes.send_ops_flags = send_ops_flags_for(plan.workload);
    if (plan.queues.has_counters) attributes.send_ops_flags |= IBV_QP_EX_WITH_RDMA_WRITE;
  }
  if (plan.raw && plan.raw->scatters_fcs && plan.role.receives) {
    attributes.comp_mask |= IBV_QP_INIT_ATTR_CREATE_FLAGS;
    attributes.create_flags = IBV_QP_CREATE_SCATTER_FCS;
  }
  const ibv_qp_cap wanted = attributes.cap;
  Handle<ibv_qp> qp(kind_->create_qp(attributes, end), Release{qp_set_->device});
  if (!qp || end == QpEnd::target) return qp;

  // A provider may give less than was asked, and succeed. hns does so with the inline size, and
  // older releases of bnxt_re with the depths.
  const ibv_qp_cap& given = attributes.cap;
  asked.inline_bytes = std::min(asked.inline_bytes, given.max_inline_data);
  const auto require = [&](std::uint32_t depth, std::uint32_t room, const char* option) {
    if (room < depth)
      throw Error(fmt::format("{} of {} is too deep", option, depth),
                  fmt::format("{} gave room for {}", qp_set_->device->identity().name, room));
  };
  require(wanted.max_send_wr, given.max_send_wr, "--tx-depth (-t)");
  if (plan.role.receives) require(wanted.max_recv_wr, given.max_recv_wr, "--rx-depth (-r)");
  return qp;
}

Handle<ibv_qp> QpFactory::create_first(QpEnd end) {
  QpCaps& caps = qp_set_->caps;
  auto qp = attempt(end, caps);
  if (!qp && caps.posting == Posting::qp_ex && !plan_->workload.needs_qp_ex() &&
      errno == EOPNOTSUPP) {
    caps.posting = Posting::post_send;
    qp = attempt(end, caps);
  }
  if (qp || caps.inline_bytes == 0) return qp;

  std::uint32_t refused = std::exchange(caps.inline_bytes, 0);
  for (qp = attempt(end, caps); qp && refused - caps.inline_bytes > 1;) {
    QpCaps between = caps;
    const std::uint32_t tried = std::midpoint(caps.inline_bytes, refused);
    between.inline_bytes = tried;
    auto larger = attempt(end, between);
    if (!larger || between.inline_bytes < tried) refused = tried;
    if (!larger || between.inline_bytes <= caps.inline_bytes) continue;
    qp = std::move(larger);
    caps = between;
  }
  return qp;
}

void QpFactory::fail_to_create(int code) const {
  const StreamPlan& plan = *plan_;
  Device& device = *qp_set_->device;
  if (plan.raw && made_ == 1) fail_raw_qp(device, plan.path.port, code);
  const std::string_view transport = name_in(transport_names, plan.workload.transport);
  const auto what =
      fmt::format("cannot create {} queue pair {} on {}", transport, made_, device.identity().name);
  if (code == EOPNOTSUPP)
    throw Error(what,
                fmt::format("it does not support {} on {}", plan.workload.test.tool(), transport),
                "choose another --connection (-c), or another device")
        .as_unsupported();
  // The limit is on the depth and the size of a request together, which no attribute states.
  if (code == EINVAL)
    throw system_failure(what, code,
                         fmt::format("the queues may be too large for it: lower --tx-depth (-t) "
                                     "from {} or --rx-depth (-r) from {}",
                                     plan.queues.send_depth, plan.queues.receive_depth));
  // A queue takes whole pages, and its length is rounded up to a power of two.
  throw pinning_failure(what, code,
                        (2 * plan.queue_bytes()) + (2 * page_bytes() * plan.workload.qps));
}

Handle<ibv_qp> QpFactory::create(QpEnd end) {
  const Queues& queues = plan_->queues;
  QpCaps& caps = qp_set_->caps;
  auto qp = ++made_ == 1 ? create_first(end) : attempt(end, caps);
  if (!qp) fail_to_create(errno);
  if (queues.inline_is_given && caps.inline_bytes != queues.inline_bytes)
    throw Error(fmt::format("--inline_size (-I) of {} is too large for {}", queues.inline_bytes,
                            qp_set_->device->identity().name),
                {},
                fmt::format("it takes at most {} with a --tx-depth (-t) of {}", caps.inline_bytes,
                            queues.send_depth));
  return qp;
}

}  // namespace perftest
