#include <linux/if_ether.h>
#include <sys/socket.h>

#include <utility>

#include "backend/verbs/devices/packet/sockets.h"
#include "backend/verbs/xdp/flow_map.h"
#include "backend/verbs/xdp/programs.h"
#include "backend/verbs/xdp/xdp.h"

namespace perftest::packet {
namespace {

// One socket serves every thread. Its filter accepts no frame, so the kernel copies none for it.
class FilterLocator final : public FlowLocator {
 public:
  FilterLocator(FlowMap flows, Descriptor socket, bool has_true_queues)
      : flows_(std::move(flows)), socket_(std::move(socket)), has_true_queues_(has_true_queues) {}

  [[nodiscard]] RxPlace place_of(std::uint32_t port) const override {
    return flows_.place_of(port, has_true_queues_);
  }

 private:
  FlowMap flows_;
  Descriptor socket_;
  bool has_true_queues_;
};

}  // namespace

std::unique_ptr<FlowLocator> locate_flows(const Interface& interface,
                                          const FrameSignature& signature) {
  FlowMap flows(signature.ports);
  if (flows.descriptor() < 0) return nullptr;
  const Descriptor filter = load_locating_filter(signature, flows);
  Descriptor socket = open_packet_socket(interface);
  if (!filter || set_option(socket, SOL_SOCKET, SO_ATTACH_BPF, filter.get()) != 0 ||
      set_option(socket, SOL_PACKET, PACKET_IGNORE_OUTGOING, 1) != 0)
    return nullptr;
  bind_to(socket, interface, ETH_P_ALL);
  return std::make_unique<FilterLocator>(std::move(flows), std::move(socket),
                                         records_receive_queues(interface));
}

}  // namespace perftest::packet
