#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backend/frames/path/ports.h"
#include "backend/frames/path/routes.h"
#include "control/control_protocol.h"
#include "host/interface.h"
#include "workload/frame_path.h"

namespace perftest {

// What the two command lines ask of this side's addresses. What is absent is looked up or chosen.
struct PathSelector {
  Side side = Side::client;
  std::optional<IpAddress> own_address;
  std::optional<IpAddress> peer_address;
  std::optional<std::uint16_t> own_port;
  std::optional<Mac> own_mac;
  std::optional<Mac> next_hop;
  bool needs_ipv6 = false;
  bool may_use_any_address = false;  // The peer must not make this side send as another host.
  Protocol protocol = Protocol::udp;
  std::uint32_t ports = 1;
};

// Settles the addresses of a raw Ethernet test with the peer. The client chooses first, from the
// server's offer, and the server then chooses to suit the client.
class PathFinder {
 public:
  // `interface` is that of the device, if one was named.
  PathFinder(const std::optional<std::string>& interface, ControlProtocol& peer);

  [[nodiscard]] FrameOffer offer() const;
  [[nodiscard]] FramePath settle(const PathSelector& selector, const FrameOffer& theirs,
                                 const Stop& stop);
  // The frames leave by this interface, with any VLAN tag that the path gives them.
  [[nodiscard]] std::string sending_interface() const;

 private:
  void use_interface(const Interface& interface);
  [[nodiscard]] std::optional<IpAddress> best_of(const PathSelector& selector,
                                                 const FrameOffer& server) const;
  void choose_interface(const std::optional<IpAddress>& own,
                        const std::optional<IpAddress>& target);
  [[nodiscard]] FrameEnd choose_end(const PathSelector& selector,
                                    const std::optional<IpAddress>& target, bool may_leave_control);
  [[nodiscard]] Mac next_hop(const FrameEnd& own, const FrameEnd& theirs, const Stop& stop) const;

  ControlProtocol* peer_;
  IpAddress control_address_;
  IpAddress peers_control_address_;
  std::optional<Route> control_route_;
  bool names_device_;
  Interface interface_;
  std::vector<InterfaceAddress> candidates_;  // They are on `interface_` or its VLANs, best first.
  std::optional<PortReservation> ports_;
};

}  // namespace perftest
