#include "backend/verbs/devices/packet/packet_device.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "backend/verbs/devices/packet/data_path.h"
#include "backend/verbs/devices/packet/packet_link.h"
#include "backend/verbs/xdp/xdp.h"
#include "host/ethtool.h"
#include "util/error.h"
#include "workload/raw_plan.h"

namespace perftest {

namespace packet {
namespace {

constexpr int max_objects = 1 << 16;
constexpr std::uint32_t max_depth = 1U << 15U;
constexpr std::uint32_t max_completions = 1U << 22U;
constexpr std::uint32_t max_inline_bytes = 1024;

struct Flow : ibv_flow {
  RuleTable::Pattern pattern;
};

struct EventChannel : ibv_comp_channel {
  ibv_cq* cq = nullptr;
};

std::nullptr_t refuse(int code) {
  errno = code;
  return nullptr;
}

template <class Object>
Object* make(Object object) {
  return std::make_unique<Object>(std::move(object)).release();
}

template <class Object>
void dispose(auto* object) {
  std::default_delete<Object>()(static_cast<Object*>(object));
}

Mac mac_of(const ibv_gid& group) {
  Mac mac;
  std::ranges::copy(std::span(group.raw).last<sizeof(Mac)>(), mac.bytes.begin());
  return mac;
}

// A poll for one completion takes one frame from the ring, so the last frame is that completion's.
class KernelTimestamps final : public CompletionTimestamps {
 public:
  explicit KernelTimestamps(const DataPath& path) : path_(&path) {}

  int poll(ibv_cq* cq, ibv_wc& completion) override { return ibv_poll_cq(cq, 1, &completion); }
  double age() override {
    return in_seconds(path_->link->arrival_clock_now() - path_->last_came_at);
  }

 private:
  const DataPath* path_;
};

class PacketDevice final : public Device, public RawPort {
 public:
  PacketDevice(std::string interface, DeviceKind kind, std::unique_ptr<Link> link)
      : name_(std::move(interface)), kind_(kind), path_(std::move(link)) {}

  [[nodiscard]] std::unique_ptr<Device> open_sibling() const override {
    return std::make_unique<PacketDevice>(name_, kind_, path_.link->sibling());
  }

  [[nodiscard]] std::unique_ptr<CompletionTimestamps> timestamps() const override {
    if (arrival_clock() == ArrivalClock::poll) return nullptr;
    return std::make_unique<KernelTimestamps>(path_);
  }

  [[nodiscard]] DeviceIdentity identity() const override {
    return {.name = kind_ == DeviceKind::af_xdp ? std::string(xdp_prefix) + name_ : name_,
            .kind = kind_};
  }

  [[nodiscard]] ibv_device_attr attributes() const override {
    return {.fw_ver = PACKAGE_VERSION,
            .max_qp = max_objects,
            .max_qp_wr = max_depth,
            .max_sge = 1,
            .max_cq = max_objects,
            .max_cqe = max_completions,
            .phys_port_cnt = 1};
  }

  [[nodiscard]] ibv_port_attr port(std::uint8_t number) const override {
    const auto now = interface(number);
    return {.state = now && now->has_carrier ? IBV_PORT_ACTIVE : IBV_PORT_DOWN,
            .max_mtu = IBV_MTU_4096,
            .active_mtu = IBV_MTU_1024,
            .max_msg_sz = UINT16_MAX,
            .link_layer = IBV_LINK_LAYER_ETHERNET};
  }

  [[nodiscard]] std::vector<ibv_gid_entry> gids(std::uint8_t /*port*/) const override { return {}; }
  [[nodiscard]] RawPort* raw() override { return this; }

  ibv_pd* create_pd() override { return make(ibv_pd{.context = &path_}); }

  ibv_mr* register_memory(ibv_pd* pd, Memory memory, unsigned /*access*/) override {
    ibv_mr* mr = make(ibv_mr{.context = &path_,
                             .pd = pd,
                             .addr = memory.data,
                             .length = memory.bytes,
                             .lkey = static_cast<std::uint32_t>(path_.mrs.size())});
    path_.mrs.push_back(mr);
    return mr;
  }

  // A send completes as soon as the kernel takes it, so a sender must sleep in the post instead.
  ibv_comp_channel* create_channel() override {
    path_.link->allow_sleeping();
    return make(EventChannel{{.context = &path_, .fd = path_.link->descriptor()}});
  }

  ibv_cq* create_cq(std::uint32_t entries, ibv_comp_channel* channel,
                    CqOptions /*place*/) override {
    if (entries == 0 || entries > max_completions) return refuse(EINVAL);
    auto* cq = make(
        CompletionQueue{{.context = &path_, .channel = channel, .cqe = static_cast<int>(entries)}});
    cq->entries.set_capacity(entries);
    if (channel != nullptr) static_cast<EventChannel*>(channel)->cq = cq;
    return cq;
  }

  ibv_qp* create_qp(ibv_qp_init_attr_ex& attributes) override {
    const ibv_qp_cap& limits = attributes.cap;
    if (attributes.qp_type != IBV_QPT_RAW_PACKET || attributes.comp_mask != IBV_QP_INIT_ATTR_PD ||
        attributes.srq != nullptr)
      return refuse(EOPNOTSUPP);
    if (std::max(limits.max_send_wr, limits.max_recv_wr) > max_depth ||
        std::max(limits.max_send_sge, limits.max_recv_sge) > 1 ||
        limits.max_inline_data > max_inline_bytes)
      return refuse(EINVAL);
    auto* qp = make(QueuePair{{.context = &path_,
                               .pd = attributes.pd,
                               .send_cq = attributes.send_cq,
                               .recv_cq = attributes.recv_cq,
                               .qp_num = ++last_qp_number_,
                               .qp_type = IBV_QPT_RAW_PACKET}});
    qp->limits = limits;
    qp->signals_all = attributes.sq_sig_all != 0;
    qp->receives.set_capacity(limits.max_recv_wr);
    qp->inline_data.resize(std::size_t{limits.max_send_wr} * limits.max_inline_data);
    static_cast<CompletionQueue*>(qp->recv_cq)->takes_receives = true;
    path_.add(*qp);
    return qp;
  }

  ibv_srq* create_srq(ibv_pd* /*domain*/, ibv_srq_init_attr& /*attributes*/) override {
    return refuse(EOPNOTSUPP);
  }
  ibv_ah* create_ah(ibv_pd* /*domain*/, ibv_ah_attr& /*attributes*/) override {
    return refuse(EOPNOTSUPP);
  }
  ibv_qp_ex* qp_ex_of(ibv_qp* /*qp*/) override { return nullptr; }

  // The service level becomes the socket's priority, by which the kernel picks a traffic class.
  int modify(ibv_qp* qp, ibv_qp_attr& attributes, int mask) override {
    if ((mask & IBV_QP_STATE) == 0 || attributes.qp_state != qp->state + 1 ||
        attributes.qp_state > IBV_QPS_RTS)
      return EINVAL;
    const int code = (mask & IBV_QP_AV) != 0 ? path_.link->set_priority(attributes.ah_attr.sl) : 0;
    if (code == 0) qp->state = attributes.qp_state;
    return code;
  }

  ibv_cq* take_event(ibv_comp_channel* channel) override {
    if (!path_.link->has_frame()) path_.link->clear_error();
    return static_cast<EventChannel*>(channel)->cq;
  }

  void destroy(ibv_pd* pd) noexcept override { dispose<ibv_pd>(pd); }
  void destroy(ibv_mr* mr) noexcept override {
    path_.mrs[mr->lkey] = nullptr;
    dispose<ibv_mr>(mr);
  }
  void destroy(ibv_comp_channel* channel) noexcept override { dispose<EventChannel>(channel); }
  void destroy(ibv_cq* cq) noexcept override { dispose<CompletionQueue>(cq); }
  void destroy(ibv_qp* qp) noexcept override {
    path_.forget(*static_cast<QueuePair*>(qp));
    dispose<QueuePair>(qp);
  }
  void destroy(ibv_srq* /*srq*/) noexcept override {}
  void destroy(ibv_ah* /*address*/) noexcept override {}

  [[nodiscard]] std::optional<Interface> interface(std::uint8_t /*port*/) const override {
    return find_interface(name_);
  }
  [[nodiscard]] bool scatters_fcs() const override { return false; }

  ibv_flow* create_flow(ibv_qp* qp, ibv_flow_attr& rule) override {
    const auto pattern = RuleTable::pattern_of(rule);
    const int code = pattern ? steer(*pattern, qp) : EINVAL;
    return code == 0 ? make(Flow{{.context = &path_}, *pattern}) : refuse(code);
  }
  void destroy_flow(ibv_flow* flow) noexcept override {
    path_.rules.remove(static_cast<Flow*>(flow)->pattern);
    dispose<Flow>(flow);
  }
  int attach(ibv_qp* qp, const ibv_gid& group) override {
    return steer(RuleTable::pattern_of(mac_of(group)), qp);
  }
  void detach(ibv_qp* /*qp*/, const ibv_gid& group) noexcept override {
    path_.rules.remove(RuleTable::pattern_of(mac_of(group)));
  }
  int limit_rate(ibv_qp* /*qp*/, ibv_qp_rate_limit_attr& /*limit*/) override { return EOPNOTSUPP; }

  ClaimOutcome claim(const PortClaim& claim) override { return path_.link->claim(claim); }
  std::optional<std::uint64_t> start_receiving(const Backlog& backlog) override {
    return path_.link->start_receiving(backlog);
  }
  void start_sending(bool is_search) override { path_.link->start_sending(is_search); }
  [[nodiscard]] bool is_sending() const override { return path_.link->is_sending(); }
  [[nodiscard]] ArrivalClock arrival_clock() const override { return path_.link->arrival_clock(); }
  [[nodiscard]] RxPlace place_of(std::uint32_t port) const override {
    return path_.link->place_of(port);
  }
  [[nodiscard]] std::uint32_t receive_queues() const override {
    return receive_queue_count(name_).value_or(0);
  }
  [[nodiscard]] std::optional<PortCounters> counters() override {
    PortCounters all = path_.counters;
    path_.link->count_drops(all);
    return all;
  }

 private:
  int steer(const RuleTable::Pattern& pattern, ibv_qp* qp) {
    const bool is_for_one_mac =
        pattern.mask.destination_mac == RuleTable::pattern_of(Mac{}).mask.destination_mac;
    const int code = path_.link->admit(is_for_one_mac ? std::optional(pattern.value.destination_mac)
                                                      : std::nullopt);
    if (code != 0) return code;
    return path_.rules.add(pattern, qp) ? 0 : EEXIST;
  }

  std::string name_;
  DeviceKind kind_;
  DataPath path_;
  std::uint32_t last_qp_number_ = 0;
};

}  // namespace
}  // namespace packet

void await_running(const std::string& interface, Duration longest) {
  const Instant deadline = steady_now() + longest;
  for (auto now = find_interface(interface); !now || !now->is_running;
       now = find_interface(interface)) {
    if (steady_now() > deadline)
      throw Error(interface + " is down", now && now->has_carrier
                                              ? "it has a carrier, but is dormant"
                                              : "it has no carrier");
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

std::unique_ptr<Device> open_packet_device(const Interface& interface, DeviceKind kind) {
  const std::string& name = interface.name;
  if (!interface.carries_ethernet) throw Error(name + " is not an Ethernet interface");
  if (!interface.is_up)
    throw Error(name + " is down", {}, fmt::format("bring it up with 'ip link set {} up'", name));
  if (!interface.has_carrier)
    throw Error(name + " is down", "it has no carrier",
                "check the cable, and that its other end is up");

  // The kernel acts on a new carrier within a second, and drops what is sent until then.
  if (!interface.is_running) await_running(name, std::chrono::seconds(2));
  return std::make_unique<packet::PacketDevice>(name, kind,
                                                kind == DeviceKind::af_xdp
                                                    ? packet::open_xdp_link(interface)
                                                    : packet::open_packet_link(interface));
}

}  // namespace perftest
