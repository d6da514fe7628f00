#include "backend/verbs/devices/system/system_device.h"

#include <fmt/format.h>
#include <rdma/rdma_cma.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <optional>
#include <span>
#include <utility>

#include "backend/verbs/devices/quirks.h"
#include "backend/verbs/devices/system/access.h"
#include "backend/verbs/devices/system/adapter_timestamps.h"
#include "util/error.h"
#include "util/mapping.h"

namespace perftest {
namespace {

class DeviceList {
 public:
  DeviceList() : list_(ibv_get_device_list(&count_), ibv_free_device_list) {
    // ENOSYS is a kernel with no RDMA support loaded.
    if (!list_ && errno != ENOSYS) throw system_failure("cannot list the RDMA devices", errno);
  }

  [[nodiscard]] std::span<ibv_device*> devices() const {
    return {list_.get(), list_ ? static_cast<std::size_t>(count_) : 0};
  }

 private:
  int count_ = 0;
  std::unique_ptr<ibv_device*, decltype(&ibv_free_device_list)> list_;
};

class SystemDevice final : public Device, public RawPort {
 public:
  explicit SystemDevice(std::shared_ptr<ibv_context> context) : context_(std::move(context)) {}

  [[nodiscard]] ibv_context* verbs() const override { return context_.get(); }

  [[nodiscard]] std::unique_ptr<CompletionTimestamps> timestamps() const override {
    return adapter_timestamps(context_.get());
  }

  [[nodiscard]] DeviceIdentity identity() const override {
    const ibv_device& device = *context_->device;
    const bool software = quirks_of(attributes()).in_kernel_software;
    return {.name = device.name,
            .kind = software ? DeviceKind::kernel_software : DeviceKind::adapter,
            .transport = device.transport_type,
            .sysfs_path = device.ibdev_path};
  }

  [[nodiscard]] ibv_device_attr attributes() const override {
    ibv_device_attr attributes{};
    if (const int code = ibv_query_device(context_.get(), &attributes); code != 0)
      throw system_failure(fmt::format("cannot query {}", context_->device->name), code);
    return attributes;
  }

  [[nodiscard]] ibv_port_attr port(std::uint8_t number) const override {
    ibv_port_attr attributes{};
    if (const int code = ibv_query_port(context_.get(), number, &attributes); code != 0)
      throw system_failure(
          fmt::format("cannot query port {} of {}", number, context_->device->name), code);
    return attributes;
  }

  [[nodiscard]] std::vector<ibv_gid_entry> gids(std::uint8_t port_number) const override {
    std::vector<ibv_gid_entry> entries;
    const auto length = static_cast<std::uint32_t>(port(port_number).gid_tbl_len);
    for (std::uint32_t index = 0; index < length; ++index) {
      ibv_gid_entry entry{};
      if (ibv_query_gid_ex(context_.get(), port_number, index, &entry, 0) != 0) continue;
      if (entry.gid.global.subnet_prefix != 0 || entry.gid.global.interface_id != 0)
        entries.push_back(entry);
    }
    return entries;
  }

  ibv_pd* create_pd() override { return ibv_alloc_pd(context_.get()); }

  ibv_pd* create_lockless_pd(ibv_pd* pd) override {
    ibv_td_init_attr thread{};
    ibv_parent_domain_init_attr attributes{.pd = pd, .td = ibv_alloc_td(context_.get(), &thread)};
    if (attributes.td == nullptr) return nullptr;
    ibv_pd* parent = ibv_alloc_parent_domain(context_.get(), &attributes);
    const int code = errno;
    if (parent == nullptr)
      ibv_dealloc_td(attributes.td);
    else
      thread_domains_[parent] = attributes.td;
    errno = code;
    return parent;
  }

  ibv_cq* create_cq(std::uint32_t entries, ibv_comp_channel* channel, CqOptions place) override {
    if (place.lockless_pd == nullptr && !place.has_timestamps)
      return ibv_create_cq(context_.get(), static_cast<int>(entries), nullptr, channel,
                           static_cast<int>(place.vector));
    ibv_cq_init_attr_ex attributes{.cqe = entries, .channel = channel, .comp_vector = place.vector};
    if (place.has_timestamps)
      attributes.wc_flags = IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_IMM | IBV_WC_EX_WITH_QP_NUM |
                            IBV_WC_EX_WITH_COMPLETION_TIMESTAMP;
    if (place.lockless_pd != nullptr) {
      attributes.comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS | IBV_CQ_INIT_ATTR_MASK_PD;
      attributes.flags = IBV_CREATE_CQ_ATTR_SINGLE_THREADED;
      attributes.parent_domain = place.lockless_pd;
    }
    return ibv_cq_ex_to_cq(ibv_create_cq_ex(context_.get(), &attributes));
  }

  ibv_mr* register_memory(ibv_pd* pd, Memory memory, unsigned access) override {
    return ibv_reg_mr_iova2(pd, memory.data, memory.bytes, address_of(memory.data), access);
  }

  ibv_comp_channel* create_channel() override { return ibv_create_comp_channel(context_.get()); }

  ibv_srq* create_srq(ibv_pd* pd, ibv_srq_init_attr& attributes) override {
    return ibv_create_srq(pd, &attributes);
  }

  ibv_qp* create_qp(ibv_qp_init_attr_ex& attributes) override {
    return ibv_create_qp_ex(context_.get(), &attributes);
  }

  ibv_ah* create_ah(ibv_pd* pd, ibv_ah_attr& attributes) override {
    return ibv_create_ah(pd, &attributes);
  }

  ibv_qp_ex* qp_ex_of(ibv_qp* qp) override { return ibv_qp_to_qp_ex(qp); }

  int modify(ibv_qp* qp, ibv_qp_attr& attributes, int mask) override {
    return ibv_modify_qp(qp, &attributes, mask);
  }

  ibv_cq* take_event(ibv_comp_channel* channel) override {
    ibv_cq* cq = nullptr;
    void* context = nullptr;
    if (ibv_get_cq_event(channel, &cq, &context) != 0) return nullptr;
    ibv_ack_cq_events(cq, 1);
    return cq;
  }

  void destroy(ibv_pd* pd) noexcept override {
    ibv_dealloc_pd(pd);
    if (const auto thread = thread_domains_.extract(pd)) ibv_dealloc_td(thread.mapped());
  }
  void destroy(ibv_mr* mr) noexcept override { ibv_dereg_mr(mr); }
  void destroy(ibv_comp_channel* channel) noexcept override { ibv_destroy_comp_channel(channel); }
  void destroy(ibv_cq* cq) noexcept override { ibv_destroy_cq(cq); }
  void destroy(ibv_srq* srq) noexcept override { ibv_destroy_srq(srq); }
  void destroy(ibv_qp* qp) noexcept override { ibv_destroy_qp(qp); }
  void destroy(ibv_ah* address) noexcept override { ibv_destroy_ah(address); }

  [[nodiscard]] RawPort* raw() override { return this; }

  // The first GID is the port's own interface's; later ones may be its VLANs'. An iWARP GID names
  // no interface, but starts with its MAC.
  [[nodiscard]] std::optional<Interface> interface(std::uint8_t port_number) const override {
    const auto entries = gids(port_number);
    if (entries.empty()) return std::nullopt;
    const ibv_gid_entry& first = entries.front();
    const bool is_by_mac =
        first.ndev_ifindex == 0 && context_->device->transport_type == IBV_TRANSPORT_IWARP;
    for (Interface& candidate : list_interfaces())
      if (is_by_mac ? std::ranges::equal(candidate.mac,
                                         std::span(first.gid.raw).first(candidate.mac.size()))
                    : std::cmp_equal(candidate.index, first.ndev_ifindex))
        return std::move(candidate);
    return std::nullopt;
  }

  [[nodiscard]] bool scatters_fcs() const override {
    ibv_device_attr_ex attributes{};
    return ibv_query_device_ex(context_.get(), nullptr, &attributes) == 0 &&
           (attributes.raw_packet_caps & IBV_RAW_PACKET_CAP_SCATTER_FCS) != 0;
  }

  ibv_flow* create_flow(ibv_qp* qp, ibv_flow_attr& rule) override {
    return ibv_create_flow(qp, &rule);
  }
  void destroy_flow(ibv_flow* flow) noexcept override { ibv_destroy_flow(flow); }
  int attach(ibv_qp* qp, const ibv_gid& group) override { return ibv_attach_mcast(qp, &group, 0); }
  void detach(ibv_qp* qp, const ibv_gid& group) noexcept override {
    ibv_detach_mcast(qp, &group, 0);
  }
  int limit_rate(ibv_qp* qp, ibv_qp_rate_limit_attr& limit) override {
    return ibv_modify_qp_rate_limit(qp, &limit);
  }

 private:
  std::shared_ptr<ibv_context> context_;
  std::map<ibv_pd*, ibv_td*> thread_domains_;  // The key is the parent domain.
};

}  // namespace

std::vector<std::string> system_device_names() {
  std::vector<std::string> names;
  const DeviceList list;
  for (ibv_device* device : list.devices()) names.emplace_back(ibv_get_device_name(device));
  return names;
}

std::unique_ptr<Device> open_system_device(const std::string& name) {
  const DeviceList list;
  for (ibv_device* device : list.devices()) {
    if (name != ibv_get_device_name(device)) continue;
    if (const auto problem = why_forbidden(name, device->dev_name)) throw Error(*problem);
    ibv_context* context = ibv_open_device(device);
    const int code = errno;
    if (context == nullptr) throw system_failure("cannot open " + name, code);
    return std::make_unique<SystemDevice>(std::shared_ptr<ibv_context>(context, ibv_close_device));
  }
  throw system_failure("cannot open " + name, ENODEV);
}

std::unique_ptr<Device> open_cm_device(const std::string& name) {
  int count = 0;
  ibv_context** contexts = rdma_get_devices(&count);
  if (contexts == nullptr) throw system_failure("cannot list rdma_cm's devices", errno);
  const std::shared_ptr<void> list(contexts, rdma_free_devices);
  for (ibv_context* context : std::span(contexts, static_cast<std::size_t>(count)))
    if (name == ibv_get_device_name(context->device))
      return std::make_unique<SystemDevice>(std::shared_ptr<ibv_context>(list, context));
  throw system_failure("rdma_cm cannot open " + name, ENODEV);
}

}  // namespace perftest
