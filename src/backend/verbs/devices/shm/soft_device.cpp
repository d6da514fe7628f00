#include "backend/verbs/devices/shm/soft_device.h"

#include <unistd.h>

#include <map>
#include <optional>
#include <system_error>

#include "backend/verbs/devices/quirks.h"
#include "backend/verbs/devices/shm/queue_pair.h"
#include "util/error.h"
#include "workload/defaults.h"

namespace perftest {
namespace shm {
namespace {

// Runs a step, and reports its failure as verbs do.
int errno_of(const auto& step) {
  try {
    step();
    return 0;
  } catch (const std::system_error& problem) {
    return errno = problem.code().value();
  } catch (const std::exception&) {
    return errno = ENOMEM;
  }
}

template <class Object>
Object* make(auto&&... arguments) {
  std::unique_ptr<Object> object;
  errno_of([&] { object = std::make_unique<Object>(arguments...); });
  return object.release();
}

template <class Object>
void dispose(auto* object) {
  std::default_delete<Object>()(static_cast<Object*>(object));
}

class SoftDevice final : public Device {
 public:
  [[nodiscard]] DeviceIdentity identity() const override {
    return {.name = std::string(defaults::soft_device), .kind = DeviceKind::shared_memory};
  }

  [[nodiscard]] ibv_device_attr attributes() const override {
    constexpr int reads_in_flight = 16;
    return {.fw_ver = PACKAGE_VERSION,
            .max_mr_size = UINT64_MAX,
            .vendor_id = soft_vendor,
            .max_qp = max_objects,
            .max_qp_wr = max_depth,
            .max_sge = max_sge,
            .max_sge_rd = max_sge,
            .max_cq = max_objects,
            .max_cqe = max_completions,
            .max_mr = max_objects,
            .max_pd = max_objects,
            .max_qp_rd_atom = reads_in_flight,
            .max_qp_init_rd_atom = reads_in_flight,
            .atomic_cap = IBV_ATOMIC_GLOB,
            .max_ah = max_objects,
            .max_srq = max_objects,
            .max_srq_wr = max_depth,
            .max_srq_sge = max_sge,
            .max_pkeys = 1,
            .phys_port_cnt = 1};
  }

  // The port is addressed by GID alone, as on RoCE.
  [[nodiscard]] ibv_port_attr port(std::uint8_t number) const override {
    if (number != 1) throw system_failure("cannot query that port of soft0", EINVAL);
    return {.state = IBV_PORT_ACTIVE,
            .max_mtu = IBV_MTU_4096,
            .active_mtu = IBV_MTU_4096,
            .gid_tbl_len = 1,
            .max_msg_sz = max_message_bytes,
            .pkey_tbl_len = 1,
            .link_layer = IBV_LINK_LAYER_ETHERNET};
  }

  [[nodiscard]] std::vector<ibv_gid_entry> gids(std::uint8_t port) const override {
    return {{.gid = context_.segment.gid(), .port_num = port, .gid_type = IBV_GID_TYPE_ROCE_V1}};
  }

  ibv_pd* create_pd() override {
    return make<ibv_pd>(ibv_pd{.context = &context_, .handle = ++last_handle_});
  }

  ibv_mr* register_memory(ibv_pd* pd, Memory memory, unsigned access) override {
    std::uint32_t key = 0;
    const int problem = errno_of([&] {
      constexpr unsigned writes = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
      if ((access & writes) != 0 && (access & IBV_ACCESS_LOCAL_WRITE) == 0) refuse(EINVAL);
      if (memory.descriptor < 0 && !agent_)
        agent_.emplace(context_.segment.directory(), context_.copiers);
      key = context_.segment.keys().take();
      if (memory.copier != nullptr) context_.copiers.add(key, *memory.copier);
    });
    if (problem != 0) return nullptr;

    MrRecord& record = mr_record(key);
    record.pd = pd->handle;
    record.access = access;
    record.descriptor = memory.descriptor;
    record.address = address_of(memory.data);
    record.bytes = memory.bytes;
    record.key = key;
    return make<ibv_mr>(ibv_mr{.context = &context_,
                               .pd = pd,
                               .addr = memory.data,
                               .length = memory.bytes,
                               .lkey = key,
                               .rkey = key});
  }

  ibv_comp_channel* create_channel() override {
    auto* channel = make<EventChannel>();
    if (channel == nullptr) return nullptr;
    channel->context = &context_;
    channel->fd = channel->pipe.read_end.get();
    return channel;
  }

  ibv_cq* create_cq(std::uint32_t entries, ibv_comp_channel* channel,
                    CqOptions /*place*/) override {
    ibv_cq* cq = make<CompletionQueue>(context_, entries, static_cast<EventChannel*>(channel),
                                       ++last_handle_);
    if (cq != nullptr) cqs_[cq->handle] = cq;
    return cq;
  }

  ibv_srq* create_srq(ibv_pd* pd, ibv_srq_init_attr& attributes) override {
    ibv_srq* srq = make<ReceiveQueue>(
        context_,
        ReceiveRing::Shape{.depth = attributes.attr.max_wr, .sges = attributes.attr.max_sge});
    if (srq != nullptr) srq->pd = pd;
    return srq;
  }

  ibv_qp* create_qp(ibv_qp_init_attr_ex& attributes) override {
    auto* qp = make<QueuePair>(context_, attributes);
    return qp == nullptr ? nullptr : &qp->qp_base;
  }

  ibv_ah* create_ah(ibv_pd* pd, ibv_ah_attr& attributes) override {
    Address address{{.context = &context_, .pd = pd}};
    const int problem = errno_of([&] {
      if (attributes.is_global == 0) refuse(EINVAL);
      address.peer = &context_.engine.peer_at(attributes.grh.dgid);
    });
    return problem == 0 ? make<Address>(address) : nullptr;
  }

  ibv_qp_ex* qp_ex_of(ibv_qp* qp) override {
    return QueuePair::of(qp).has_qp_ex() ? &QueuePair::of(qp) : nullptr;
  }

  int modify(ibv_qp* qp, ibv_qp_attr& attributes, int mask) override {
    return errno_of([&] { QueuePair::of(qp).modify(attributes, static_cast<unsigned>(mask)); });
  }

  ibv_cq* take_event(ibv_comp_channel* channel) override {
    for (std::uint32_t cookie = 0; read(channel->fd, &cookie, sizeof(cookie)) > 0;)
      if (const auto found = cqs_.find(cookie); found != cqs_.end()) return found->second;
    return nullptr;
  }

  void destroy(ibv_pd* pd) noexcept override { dispose<ibv_pd>(pd); }
  void destroy(ibv_mr* mr) noexcept override {
    mr_record(mr->lkey).key = 0;
    context_.copiers.remove(mr->lkey);
    context_.segment.keys().give_back(mr->lkey);
    dispose<ibv_mr>(mr);
  }
  void destroy(ibv_comp_channel* channel) noexcept override { dispose<EventChannel>(channel); }
  void destroy(ibv_cq* cq) noexcept override {
    cqs_.erase(cq->handle);
    dispose<CompletionQueue>(cq);
  }
  void destroy(ibv_srq* srq) noexcept override { dispose<ReceiveQueue>(srq); }
  void destroy(ibv_qp* qp) noexcept override { dispose<QueuePair>(&QueuePair::of(qp)); }
  void destroy(ibv_ah* address) noexcept override { dispose<Address>(address); }

 private:
  MrRecord& mr_record(std::uint32_t key) const {
    return context_.segment.directory().mrs[slot_of(key)];
  }

  Context context_;
  std::optional<CopyAgent> agent_;
  std::map<std::uint32_t, ibv_cq*> cqs_;  // The key is the cookie in a CQ's events.
  std::uint32_t last_handle_ = 0;
};

}  // namespace
}  // namespace shm

std::unique_ptr<Device> open_soft_device() { return std::make_unique<shm::SoftDevice>(); }

}  // namespace perftest
