#include "resources/resources.h"

#include <fmt/core.h>
#include <sys/resource.h>

#include <cerrno>
#include <numeric>
#include <random>
#include <utility>

#include "base/error.h"
#include "base/mapping.h"
#include "resources/connection.h"
#include "resources/raw_connection.h"

namespace perftest {
namespace {

constexpr std::array qp_types{IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD, IBV_QPT_RAW_PACKET};

std::uint64_t builder_operation(const Workload& workload) {
  switch (workload.test.verb) {
    case Verb::send:
      return IBV_QP_EX_WITH_SEND;
    case Verb::write:
      return IBV_QP_EX_WITH_RDMA_WRITE;
    case Verb::read:
      return IBV_QP_EX_WITH_RDMA_READ;
    case Verb::atomic:
      break;
  }
  return workload.atomic == AtomicOperation::fetch_and_add ? IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD
                                                           : IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP;
}

[[noreturn]] void fail_registration(int code, std::uint64_t bytes) {
  const auto what = fmt::format("cannot register a buffer of {}", show_bytes(bytes));
  rlimit lockable{};
  if ((code == ENOMEM || code == EPERM) && getrlimit(RLIMIT_MEMLOCK, &lockable) == 0 &&
      bytes >= lockable.rlim_cur)
    throw Error(what, fmt::format("this process may lock only {}", show_bytes(lockable.rlim_cur)),
                "raise the limit with 'ulimit -l', or lower --size or --qp");
  throw system_failure(what, code);
}

}  // namespace

template <class Object>
Handle<Object> Resources::own(Object* object, const char* name) const {
  const int code = errno;
  if (object == nullptr)
    throw system_failure(fmt::format("cannot create {} on {}", name, device_->identity().name),
                         code);
  return {object, Release{device_}};
}

Resources::Resources(Device& device, const Port& port, const Plan& plan)
    : device_(&device),
      buffer_(host_buffer(plan.memory.buffer_bytes, port.device.kind)),
      domain_(own(device.create_domain(), "a protection domain")) {
  register_buffer(plan);
  create_queues(plan);

  std::random_device entropy;
  const std::uint64_t sources = address_of(buffer_->memory().data);
  const std::uint64_t landings = sources + (plan.workload.qps * plan.memory.slot_bytes);
  for (std::uint32_t index = 0; index < plan.workload.qps; ++index) {
    ibv_qp* qp = qps_.emplace_back(create_qp(plan)).get();
    if (plan.raw)
      open_raw_qp(device, qp, plan);
    else
      initialise_qp(device, qp, plan.path, plan.workload.test.verb);
    const std::uint64_t landing = landings + (index * plan.memory.landing_bytes);
    lanes_.each.push_back(
        {.qp = qp,
         .builder = lanes_.granted.posting == Posting::builder ? device.builder_of(qp) : nullptr,
         .local_key = region_->lkey,
         .source = sources + (index * plan.memory.slot_bytes),
         .landing = landing});
    endpoints_.push_back({.lid = port.lid,
                          .gid = port.gid,
                          .qp_number = qp->qp_num,
                          .psn = entropy() & Endpoint::largest_number,
                          .outstanding_reads = plan.queues.outstanding_reads,
                          .remote_key = region_->rkey,
                          .address = landing});
  }
}

void Resources::register_buffer(const Plan& plan) {
  // A ping-pong numbers its messages in the buffer, from zero, and frames bring their own noise.
  if (!plan.workload.test.is_ping_pong() && !plan.raw) buffer_->fill_with_noise();
  unsigned access = IBV_ACCESS_LOCAL_WRITE | remote_access(plan.workload.test.verb);
  if (plan.memory.relaxed_ordering) access |= IBV_ACCESS_RELAXED_ORDERING;
  ibv_mr* region = device_->register_memory(domain_.get(), buffer_->memory(), access);
  if (region == nullptr) fail_registration(errno, plan.memory.buffer_bytes);
  region_ = {region, Release{device_}};
}

void Resources::create_queues(const Plan& plan) {
  const Queues& queues = plan.queues;
  if (queues.events) events_ = own(device_->create_channel(), "a completion channel");
  sent_ = own(device_->create_cq(queues.send_completions, events_.get()), "a completion queue");
  if (plan.role.receives) {
    received_ =
        own(device_->create_cq(queues.receive_completions, events_.get()), "a completion queue");
    if (queues.shared_receive_queue) {
      ibv_srq_init_attr attributes{.attr = {.max_wr = queues.receive_depth, .max_sge = 1}};
      shared_receives_ =
          own(device_->create_srq(domain_.get(), attributes), "a shared receive queue");
    }
  }
  lanes_ = {.device = device_,
            .sent = sent_.get(),
            .received = received_.get(),
            .shared_receives = shared_receives_.get(),
            .events = events_.get(),
            .granted = {.posting = queues.posting, .inline_bytes = queues.inline_bytes}};
}

Handle<ibv_qp> Resources::create_qp(const Plan& plan) {
  const std::uint32_t receives = plan.role.receives ? plan.queues.receive_depth : 1;
  const auto attempt = [&](const Granted& asked) {
    ibv_qp_init_attr_ex attributes{
        .send_cq = sent_.get(),
        .recv_cq = received_ ? received_.get() : sent_.get(),
        .srq = shared_receives_.get(),
        .cap = {.max_send_wr = plan.queues.send_depth,
                .max_recv_wr = shared_receives_ ? 0 : receives,
                .max_send_sge = 1,
                .max_recv_sge = shared_receives_ ? 0U : 1U,
                .max_inline_data = asked.inline_bytes},
        .qp_type = qp_types.at(static_cast<std::size_t>(plan.workload.transport)),
        .comp_mask = IBV_QP_INIT_ATTR_PD,
        .pd = domain_.get()};
    if (asked.posting == Posting::builder) {
      attributes.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
      attributes.send_ops_flags = builder_operation(plan.workload);
    }
    if (plan.raw && plan.raw->scatters_fcs && plan.role.receives) {
      attributes.comp_mask |= IBV_QP_INIT_ATTR_CREATE_FLAGS;
      attributes.create_flags = IBV_QP_CREATE_SCATTER_FCS;
    }
    return Handle<ibv_qp>(device_->create_qp(attributes), Release{device_});
  };

  // Verbs cannot be asked for these two. Only the first QP may lower them, so that all are alike.
  Granted& granted = lanes_.granted;
  auto qp = attempt(granted);
  if (!qp && qps_.empty() && granted.posting == Posting::builder && errno == EOPNOTSUPP) {
    granted.posting = Posting::classic;
    qp = attempt(granted);
  }
  if (!qp && qps_.empty() && granted.inline_bytes > 0) {
    std::uint32_t refused = std::exchange(granted.inline_bytes, 0);
    for (qp = attempt(granted); qp && refused - granted.inline_bytes > 1;) {
      Granted between = granted;
      between.inline_bytes = std::midpoint(granted.inline_bytes, refused);
      if (auto larger = attempt(between)) {
        qp = std::move(larger);
        granted = between;
      } else {
        refused = between.inline_bytes;
      }
    }
  }
  const int code = errno;
  if (!qp && plan.raw && qps_.empty()) fail_raw_qp(*device_, plan.path.port, code);
  if (!qp)
    throw system_failure(fmt::format("cannot create {} queue pair {} on {}",
                                     name_in(transport_names, plan.workload.transport),
                                     qps_.size() + 1, device_->identity().name),
                         code);
  if (plan.queues.inline_is_typed && granted.inline_bytes != plan.queues.inline_bytes)
    throw Error(fmt::format("--inline_size (-I) of {} is too large for {}",
                            plan.queues.inline_bytes, device_->identity().name),
                {}, fmt::format("it takes at most {}", granted.inline_bytes));
  return qp;
}

void Resources::connect(std::span<const Endpoint> remote, const Path& path) {
  if (qps_.front()->qp_type == IBV_QPT_UD) {
    check_reachable(endpoints_.front(), remote.front());
    ibv_ah_attr vector = address_vector(path, remote.front());
    destination_ = {device_->create_address(domain_.get(), vector), Release{device_}};
    if (!destination_) fail_to_reach(*device_, errno);
  }
  for (std::size_t index = 0; index < qps_.size(); ++index) {
    check_reachable(endpoints_[index], remote[index]);
    connect_qp(*device_, qps_[index].get(), path, endpoints_[index], remote[index]);
    Lane& lane = lanes_.each[index];
    lane.destination = destination_.get();
    lane.remote_qp = remote[index].qp_number;
    lane.remote_key = remote[index].remote_key;
    lane.remote = remote[index].address;
  }
  lanes_.granted.outstanding_reads =
      std::min(endpoints_.front().outstanding_reads, remote.front().outstanding_reads);
}

}  // namespace perftest
