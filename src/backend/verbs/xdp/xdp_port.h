#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "backend/verbs/devices/raw_port.h"
#include "backend/verbs/xdp/flow_map.h"
#include "backend/verbs/xdp/xdp_queue.h"

namespace perftest::packet {

// What the threads of one test share on an interface: the XDP program, its maps and the queues. The
// program is attached by a BPF link, so it goes with the process.
class XdpPort : boost::noncopyable {
 public:
  XdpPort(const Interface& interface, const PortClaim& claim);

  [[nodiscard]] XdpMode mode() const { return mode_; }
  // A side that only sends has no more queues than links.
  [[nodiscard]] std::span<const std::unique_ptr<XdpQueue>> queues() const { return queues_; }
  // So many frames can wait for each link, even if all come on one queue.
  [[nodiscard]] std::uint32_t room() const { return room_; }

  [[nodiscard]] std::uint32_t number_new_link() { return links_++; }
  // From now on the frames to these ports go to the link's sockets, which are in the order of the
  // queues.
  void steer(PortRange ports, std::uint32_t link, std::span<const int> sockets) const;
  [[nodiscard]] RxPlace place_of(std::uint32_t port) const {
    return flows_.place_of(port, has_true_queues_);
  }

 private:
  void attach(const Interface& interface);

  FlowMap flows_;
  std::uint32_t queue_count_;
  Descriptor socket_map_;
  Descriptor program_;
  std::vector<std::unique_ptr<XdpQueue>> queues_;
  std::vector<XdpSocket> first_sockets_;
  std::vector<xsk_ring_cons> unused_rings_;
  Descriptor link_;
  XdpMode mode_ = XdpMode::copy;
  bool has_true_queues_ = true;
  std::uint32_t room_ = 0;
  std::atomic<std::uint32_t> links_ = 0;
};

}  // namespace perftest::packet
