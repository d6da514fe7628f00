#include "backend/verbs/setup/resources.h"

#include <fmt/format.h>

#include <algorithm>

#include "backend/verbs/setup/qp_factory.h"
#include "backend/verbs/setup/raw_connection.h"
#include "host/locked_memory.h"

namespace perftest {

template <class Object>
Handle<Object> Resources::own(Object* object, const char* name) const {
  const int code = errno;
  if (object == nullptr)
    throw pinning_failure(fmt::format("cannot create {} on {}", name, device_->identity().name),
                          code, plan_->queue_bytes());
  return {object, Release{device_}};
}

Resources::Resources(Device& device, std::vector<Port> ports, const StreamPlan& plan,
                     BufferSources sources)
    : device_(&device),
      plan_(&plan),
      ports_(std::move(ports)),
      pd_(own(device.create_pd(), "a protection domain")),
      kind_(qp_kind_for(device, plan)),
      buffers_(device, pd_.get(), plan, sources) {
  // A built-in device takes no locks anyway.
  if (plan.queues.lockless && device.verbs() != nullptr)
    lockless_pd_ = own(device.create_lockless_pd(pd_.get()), "the thread domain of --no_lock");
  if (plan.workload.multicast) multicast_.emplace(device, ports_.front(), path_of(0));
  create_queues();
  create_qps();
  if (multicast_ && plan.role.receives)
    multicast_->receive_on(qps_.front().handle.get(),
                           plan.role.drives ? Side::client : Side::server, qp_addresses_.front());
}

Path Resources::path_of(std::uint32_t index) const {
  const Port& port = ports_.at(port_of(index));
  Path path = plan_->path;
  path.port = port.number;
  path.gid_index = port.capabilities.gid_index;
  if (!path.flow_labels.empty())
    path.flow_labels = {path.flow_labels[index % path.flow_labels.size()]};
  return path;
}

void Resources::create_queues() {
  const Queues& queues = plan_->queues;
  if (queues.events) events_ = own(device_->create_channel(), "a completion channel");
  const auto create_cq = [&](std::uint32_t entries) {
    return own(
        device_->create_cq(entries, events_.get(),
                           {.vector = queues.vector,
                            .lockless_pd = lockless_pd_.get(),
                            .has_timestamps = plan_->workload.timestamps && plan_->role.leads}),
        "a completion queue");
  };
  send_cq_ = create_cq(queues.send_completions + (queues.room_for_credits() * plan_->workload.qps));
  // An XRC or DC target needs an SRQ even where nothing is received.
  const bool has_targets =
      plan_->workload.has_two_ends() && (plan_->workload.has_both_ends() || !plan_->role.sends);
  if (plan_->role.receives || has_targets) {
    recv_cq_ = create_cq(queues.receive_completions);
    ibv_srq_init_attr attributes{.attr = {.max_wr = queues.receive_depth, .max_sge = 1}};
    if (queues.shared_receive_queue)
      srq_ = own(kind_->create_srq(working_pd(), attributes, recv_cq_.get()),
                 "a shared receive queue");
  }
  qp_set_ = {.device = device_,
             .send_cq = send_cq_.get(),
             .recv_cq = recv_cq_.get(),
             .srq = srq_.get(),
             .events = events_.get(),
             .caps = {.posting = queues.posting, .inline_bytes = queues.inline_bytes}};
}

void Resources::create_qps() {
  const Workload& workload = plan_->workload;
  for (std::uint32_t index = 0; index < workload.qps; ++index)
    qp_set_.qps.push_back(buffers_.qp_context(index));

  std::vector ends{QpEnd::whole};
  if (workload.has_two_ends()) ends = {plan_->role.sends ? QpEnd::initiator : QpEnd::target};
  if (workload.has_both_ends()) ends = {QpEnd::initiator, QpEnd::target};
  QpFactory factory(*kind_, *plan_, working_pd(), qp_set_);
  for (const QpEnd end : ends)
    for (std::uint32_t index = 0; index < workload.qps; ++index)
      add_qp(factory.create(end), end, index);
}

void Resources::add_qp(Handle<ibv_qp> qp, QpEnd end, std::uint32_t index) {
  const StreamPlan& plan = *plan_;
  const Port& port = ports_.at(port_of(index));
  QpContext& qp_context = qp_set_.qps[index];
  if (end != QpEnd::target) {
    qp_context.qp = qp.get();
    if (qp_set_.caps.posting == Posting::qp_ex) qp_context.qp_ex = device_->qp_ex_of(qp_context.qp);
  }
  QpAddress& own =
      qp_addresses_.emplace_back(QpAddress{.lid = port.lid,
                                           .gid = port.gid,
                                           .qp_number = qp->qp_num,
                                           .psn = entropy_() & QpAddress::largest_number,
                                           .outstanding_reads = plan.queues.outstanding_reads,
                                           .rkey = buffers_.rkey(index),
                                           .address = qp_context.recv_buf});
  if (plan.queues.has_counters) {
    // Upstream perftest expects the credits for sends where a write's buffer would be.
    const bool is_send = plan.workload.test.verb == Verb::send;
    (is_send ? own.rkey : own.credits_rkey) = buffers_.credits_rkey();
    (is_send ? own.address : own.credits_address) = qp_context.credits;
    own.receive_depth = plan.queues.receive_depth;
  }
  if (plan.raw)
    open_raw_qp(*device_, qp.get(), plan);
  else if (!plan.path.connects_through_cm)
    kind_->prepare(qp.get(), end, path_of(index), own);
  qps_.push_back({.handle = std::move(qp), .end = end, .index = index});
}

// An initiator pairs with the peer's target, and a target with the peer's initiator.
std::size_t Resources::partner_of(std::size_t qp) const {
  return plan_->workload.has_both_ends() ? (qp + plan_->workload.qps) % qps_.size() : qp;
}

void Resources::connect(std::span<const QpAddress> remote) {
  for (std::size_t index = 0; index < qps_.size() && !cm_; ++index) {
    const Qp& qp = qps_[index];
    const QpAddress& partner = remote[partner_of(index)];
    check_reachable(qp_addresses_[index], partner);
    kind_->connect(qp.handle.get(), qp.end, path_of(qp.index), qp_addresses_[index], partner);
  }
  if (multicast_ && plan_->role.sends) multicast_->send_to(remote.front());
  set_remote(remote);
  qp_set_.caps.outstanding_reads =
      std::min(qp_addresses_.front().outstanding_reads, remote.front().outstanding_reads);
  if (plan_->path.static_rate != 0 && plan_->role.sends) confirm_static_rate();
}

void Resources::set_remote(std::span<const QpAddress> remote) {
  const bool needs_ah = plan_->role.sends ? kind_->is_addressed() : kind_->target_needs_ah();
  for (std::uint32_t index = 0; index < qp_set_.qps.size() && !cm_; ++index) {
    QpContext& qp_context = qp_set_.qps[index];
    if (needs_ah) qp_context.ah = ah_for(index, remote[partner_of(index)]);
    if (plan_->role.sends) kind_->set_remote(qp_context, remote[partner_of(index)]);
  }
  for (std::uint32_t index = 0; index < qp_set_.qps.size(); ++index) {
    QpContext& qp_context = qp_set_.qps[index];
    const QpAddress& partner = remote[partner_of(index)];
    qp_context.rkey = partner.rkey;
    qp_context.remote = partner.address;
    const bool has_both = partner.credits_address != 0;
    qp_context.remote_credits_rkey = has_both ? partner.credits_rkey : partner.rkey;
    qp_context.remote_credits = has_both ? partner.credits_address : partner.address;
    qp_context.peer_depth =
        partner.receive_depth != 0 ? partner.receive_depth : plan_->queues.receive_depth;
  }
}

ibv_ah* Resources::ah_for(std::uint32_t index, const QpAddress& remote) {
  ibv_ah_attr vector = address_vector(path_of(index), remote);
  // On RoCE v2 the handle holds the UDP source port, from which switches choose a path. libmlx5
  // draws one for each handle, so QPs that shared a handle would all take one path.
  const bool has_own_ah = ports_.at(port_of(index)).is_ethernet;
  Handle<ibv_ah>& ah = ahs_[{port_of(index), vector.grh.flow_label, has_own_ah ? index : 0}];
  if (!ah) ah = {device_->create_ah(pd_.get(), vector), Release{device_}};
  if (!ah) fail_to_reach(*device_, vector, errno);
  return ah.get();
}

// An adapter may accept a rate that it does not support, and then set another or none.
void Resources::confirm_static_rate() {
  ibv_qp_attr attributes{};
  ibv_qp_init_attr creation{};
  qp_set_.caps.has_static_rate =
      device_->verbs() != nullptr &&
      ibv_query_qp(qp_set_.qps.front().qp, &attributes, IBV_QP_AV, &creation) == 0 &&
      attributes.ah_attr.static_rate == plan_->path.static_rate;
  // If the adapter set a different rate, that would cap the software limiter too.
  if (!qp_set_.caps.has_static_rate &&
      (plan_->paces.front().limiter_is_given || attributes.ah_attr.static_rate != IBV_RATE_MAX))
    throw Error("--rate_limit_type HW cannot run",
                device_->identity().name + " does not support that --rate_limit in hardware",
                "use --rate_limit_type SW");
}

}  // namespace perftest
