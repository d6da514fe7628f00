#include "backend/verbs/setup/registered_buffers.h"

#include <fmt/format.h>

#include <map>
#include <string>

#include "backend/verbs/setup/connection.h"
#include "backend/verbs/setup/gpu_registration.h"
#include "engine/queue.h"
#include "host/locked_memory.h"
#include "memory/message_buffer.h"
#include "util/error.h"

namespace perftest {
namespace {

void require_paging_on_demand(const Device& device, const StreamPlan& plan) {
  const Workload& workload = plan.workload;
  ibv_device_attr_ex attributes{};
  if (device.verbs() != nullptr) ibv_query_device_ex(device.verbs(), nullptr, &attributes);
  const ibv_odp_caps& paging = attributes.odp_caps;
  const std::string what = fmt::format("--odp cannot run on {}", device.identity().name);
  if ((paging.general_caps & IBV_ODP_SUPPORT) == 0)
    throw Error(what, "it has no on-demand paging").as_unsupported();

  // Verbs cannot be asked about the other transports, where the registration decides.
  const std::map<Transport, std::uint32_t> offered{
      {Transport::rc, paging.per_transport_caps.rc_odp_caps},
      {Transport::uc, paging.per_transport_caps.uc_odp_caps},
      {Transport::ud, paging.per_transport_caps.ud_odp_caps},
      {Transport::xrc, attributes.xrc_odp_caps}};
  const std::map<Verb, std::uint32_t> by_verb{{Verb::send, IBV_ODP_SUPPORT_SEND},
                                              {Verb::write, IBV_ODP_SUPPORT_WRITE},
                                              {Verb::read, IBV_ODP_SUPPORT_READ},
                                              {Verb::atomic, IBV_ODP_SUPPORT_ATOMIC}};
  std::uint32_t needed = by_verb.at(workload.test.verb);
  if (workload.test.verb == Verb::send) {
    const std::uint32_t receiving =
        plan.queues.shared_receive_queue ? IBV_ODP_SUPPORT_SRQ_RECV : IBV_ODP_SUPPORT_RECV;
    needed = (plan.role.sends ? needed : 0) | (plan.role.receives ? receiving : 0);
    // mlx5 pages in a UD receive, but its kernel driver does not say so.
    if (workload.transport == Transport::ud) needed &= ~std::uint32_t{IBV_ODP_SUPPORT_RECV};
  }
  if (const auto found = offered.find(workload.transport);
      found != offered.end() && (found->second & needed) != needed)
    throw Error(what, fmt::format("it has no on-demand paging for this side of a {} on {}",
                                  name_in(verb_names, workload.test.verb),
                                  name_in(transport_names, workload.transport)))
        .as_unsupported();
}

unsigned access_for(const Device& device, const StreamPlan& plan) {
  unsigned access = IBV_ACCESS_LOCAL_WRITE | remote_access(plan);
  // On iWARP, the answer to a read arrives as a write.
  if (device.identity().transport == IBV_TRANSPORT_IWARP && plan.workload.test.fetches())
    access |= IBV_ACCESS_REMOTE_WRITE;
  if (plan.memory.relaxed_ordering) access |= IBV_ACCESS_RELAXED_ORDERING;
  if (plan.memory.on_demand) access |= IBV_ACCESS_ON_DEMAND;
  return access;
}

}  // namespace

RegisteredBuffers::RegisteredBuffers(Device& device, ibv_pd* pd, const StreamPlan& plan,
                                     BufferSources sources)
    : memory_(plan.memory), qps_per_part_(memory_.mr_per_qp ? 1 : plan.workload.qps) {
  if (memory_.on_demand) require_paging_on_demand(device, plan);
  if constexpr (HAVE_HINTS != 0)
    if (memory_.hints) hinted_.emplace(device, *memory_.hints);
  const std::uint32_t parts = plan.workload.qps / qps_per_part_;
  const DeviceIdentity identity = device.identity();
  for (std::uint32_t index = 0; index < parts; ++index) {
    if (const Gpu* gpu = sources.gpu) {
      auto buffer = gpu->runtime->allocate(gpu->facts, memory_.buffer_bytes / parts);
      GpuMr made = register_gpu_buffer(device, pd, *gpu->runtime, *buffer, *memory_.gpu,
                                       access_for(device, plan));
      gpu_registration_ = made.way;
      parts_.push_back({std::move(buffer), std::move(made.mr)});
    } else {
      parts_.push_back(registered(
          device, pd, plan,
          message_buffer(memory_, index, parts, identity.kind == DeviceKind::shared_memory),
          access_for(device, plan)));
    }
    fill_message_buffer(*parts_.back().buffer, qps_per_part_, plan, sources.payload);
  }
  // Counters are registered without relaxed ordering, so they cannot overtake earlier data.
  if (plan.queues.has_counters)
    credits_ =
        registered(device, pd, plan,
                   host_buffer(round_up(plan.workload.qps * sizeof(CounterBlock), page_bytes()),
                               identity.kind == DeviceKind::shared_memory),
                   IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
  if (!memory_.null_mr) return;
  null_mr_ = {device.verbs() == nullptr ? nullptr : ibv_alloc_null_mr(pd), Release{&device}};
  if (!null_mr_)
    throw Error("--use-null-mr cannot run", identity.name + " has no null memory region")
        .as_unsupported();
}

RegisteredBuffers::Part RegisteredBuffers::registered(Device& device, ibv_pd* pd,
                                                      const StreamPlan& plan,
                                                      std::unique_ptr<Buffer> buffer,
                                                      unsigned access) {
  const Memory memory = buffer->memory();
  ibv_mr* mr = nullptr;
  if (!hinted_)
    mr = device.register_memory(pd, memory, access);
  else if constexpr (HAVE_HINTS != 0)
    mr = hinted_->register_memory(pd, memory, access);
  if (const int code = errno; mr == nullptr) {
    const std::uint64_t pinned =
        memory_.buffer_bytes / plan.workload.qps * qps_per_part_ * parts_.size();
    throw pinning_failure("cannot register a buffer of " + show_bytes(memory_.buffer_bytes), code,
                          memory_.buffer_bytes - pinned + plan.queue_bytes());
  }
  return {std::move(buffer), {mr, Release{&device}}};
}

QpContext RegisteredBuffers::qp_context(std::uint32_t index) const {
  const Part& part = part_of(index);
  const std::uint64_t start = address_of(part.buffer->memory().data);
  const std::uint64_t place = index % qps_per_part_;
  const std::uint64_t send_buf = start + (place * memory_.send_buf_bytes);
  return {.lkey = part.mr->lkey,
          .send_lkey = (null_mr_ ? null_mr_ : part.mr)->lkey,
          .send_buf = send_buf + memory_.offset_bytes,
          .recv_buf = start + (qps_per_part_ * memory_.send_buf_bytes) +
                      (place * memory_.recv_buf_bytes) + memory_.offset_bytes,
          .credits = credits_.buffer ? address_of(credits_.buffer->memory().data) +
                                           (index * sizeof(CounterBlock))
                                     : 0,
          .credits_lkey = credits_.mr ? credits_.mr->lkey : 0,
          .copier = part.buffer->memory().copier};
}

}  // namespace perftest
