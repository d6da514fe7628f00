#include "backend/frames/path/path_finder.h"

#include <fmt/format.h>
#include <netinet/in.h>

#include <algorithm>

namespace perftest {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_listed = 64;

int scope_of(const SocketAddress& address) {
  return address.is_ipv6()
             ? static_cast<int>(reinterpret_cast<const sockaddr_in6*>(address.get())->sin6_scope_id)
             : 0;
}

// RFC 2544 and RFC 5180 reserve these addresses for benchmarks.
IpAddress invented_address(Side side, bool ipv6) {
  return *parse_ip(
      fmt::format("{}{}", ipv6 ? "2001:2::" : "198.18.0.", side == Side::client ? 1 : 2));
}

// Every member of a group could answer a probe, and the others would get the stream too.
void refuse_group(const FrameEnd& end) {
  if (end.mac.is_multicast() || end.address.is_group())
    throw Error(fmt::format("{} is not the address of one host",
                            end.mac.is_multicast() ? show(end.mac) : show(end.address)),
                {}, "for multicast, use --raw_mcast with --client and --server");
}

}  // namespace

PathFinder::PathFinder(const std::optional<std::string>& interface, ControlProtocol& peer)
    : peer_(&peer),
      control_address_(ip_of(peer.local_address().value())),
      peers_control_address_(ip_of(peer.remote_address().value())),
      control_route_(
          route_to(peers_control_address_, scope_of(*peer.remote_address()), control_address_)),
      names_device_(interface.has_value()) {
  const auto found = interface ? find_interface(*interface)
                               : find_interface(control_route_.value_or(Route{}).interface);
  if (!found)
    throw Error("no interface leads to " + show(peers_control_address_), {},
                "name one with --ib-dev (-d)");
  use_interface(*found);
}

// The control connection's address is known to work, even if it is on a loopback interface.
void PathFinder::use_interface(const Interface& interface) {
  interface_ = interface;
  const auto is_it_or_its_vlan = [&](int index) {
    if (index == interface.index) return true;
    const auto vlan = parent_of_vlan(index);
    return vlan && vlan->interface.index == interface.index;
  };
  candidates_ = host_addresses();
  std::erase_if(candidates_,
                [&](const InterfaceAddress& each) { return !is_it_or_its_vlan(each.interface); });
  if (control_route_ && is_it_or_its_vlan(control_route_->interface) &&
      std::ranges::count(candidates_, control_address_, &InterfaceAddress::address) == 0)
    candidates_.push_back(
        {control_route_->interface, control_address_, control_address_.is_v6 ? 128U : 32U});
  std::ranges::stable_sort(candidates_, {}, [&](const InterfaceAddress& each) {
    return std::tuple(each.address != control_address_, each.address.is_link_local(),
                      each.interface != interface.index, each.address.is_v6);
  });
}

FrameOffer PathFinder::offer() const {
  FrameOffer own{.names_device = names_device_};
  for (const InterfaceAddress& each : candidates_)
    if (own.addresses.size() < most_listed) own.addresses.push_back(each.address);
  return own;
}

// A link-local address is the last resort, since it reaches no further than a MAC does.
std::optional<IpAddress> PathFinder::best_of(const PathSelector& selector,
                                             const FrameOffer& server) const {
  const bool shares_control =
      !candidates_.empty() && candidates_.front().address == control_address_;
  const auto badness = [&](const IpAddress& address) {
    return std::tuple(!(shares_control && address == peers_control_address_),
                      std::ranges::none_of(candidates_, [&](const InterfaceAddress& own) {
                        return own.is_on_subnet(address);
                      }));
  };
  std::optional<IpAddress> best;
  for (const IpAddress& address : server.addresses) {
    const bool suits = selector.needs_ipv6 || selector.own_address
                           ? address.is_v6 == selector.needs_ipv6
                           : !address.is_link_local() || address == peers_control_address_;
    if (suits && (!best || (!address.is_link_local() && badness(address) < badness(*best))))
      best = address;
  }
  return best;
}

// An address that was given decides the interface, and otherwise the route does.
void PathFinder::choose_interface(const std::optional<IpAddress>& own,
                                  const std::optional<IpAddress>& target) {
  const std::vector<InterfaceAddress> all = host_addresses();
  const auto holder = std::ranges::find(all, own, &InterfaceAddress::address);
  const auto route = target && !target->is_link_local() ? route_to(*target) : std::nullopt;
  std::optional<Interface> wanted = route ? find_interface(route->interface) : std::nullopt;
  if (const auto given = holder != all.end() ? find_interface(holder->interface) : std::nullopt;
      given && !given->is_loopback)
    wanted = given;
  if (wanted) use_interface(*wanted);
}

FrameEnd PathFinder::choose_end(const PathSelector& selector,
                                const std::optional<IpAddress>& target, bool may_leave_control) {
  if (!names_device_)
    choose_interface(selector.own_address, may_leave_control ? target : std::nullopt);

  const bool ipv6 = target ? target->is_v6 : selector.needs_ipv6;
  std::erase_if(candidates_, [&](const InterfaceAddress& each) {
    return selector.own_address ? each.address != selector.own_address : each.address.is_v6 != ipv6;
  });
  auto chosen = std::ranges::find_if(candidates_, [&](const InterfaceAddress& each) {
    return target && (target == peers_control_address_ ? each.address == control_address_
                                                       : each.is_on_subnet(*target));
  });
  if (chosen == candidates_.end()) chosen = candidates_.begin();
  if (chosen != candidates_.end())
    interface_ = find_interface(chosen->interface).value_or(interface_);

  FrameEnd end{
      .mac = selector.own_mac.value_or(Mac{interface_.mac}),
      .address = selector.own_address.value_or(
          chosen != candidates_.end() ? chosen->address : invented_address(selector.side, ipv6)),
      .mtu_bytes = interface_.mtu_bytes};
  end.is_hosts_address = is_address_of_host(end.address);
  if (selector.own_address && !end.is_hosts_address && !selector.may_use_any_address)
    throw Error(show(end.address) + " is not an address of the server", {},
                "leave it out, or give it on the server's own command line too");
  if (const auto vlan = parent_of_vlan(interface_.index)) end.vlan_id = vlan->id;
  for (const Interface& other : list_interfaces())
    if (other.is_up && Mac{other.mac} != end.mac && end.other_macs.size() < most_listed)
      end.other_macs.push_back({other.mac});

  // Both lie below the kernel's range for outgoing connections, where ports come and go.
  const std::uint32_t preferred = selector.side == Side::client ? 20000 : 10000;
  end.port =
      selector.own_port
          ? *selector.own_port
          : ports_.emplace(end.address, selector.protocol, selector.ports, preferred).first();
  return end;
}

// The peer's own word for its MAC stands wherever the kernel can know no better.
Mac PathFinder::next_hop(const FrameEnd& own, const FrameEnd& theirs, const Stop& stop) const {
  if (!theirs.is_hosts_address || is_address_of_host(theirs.address)) return theirs.mac;
  const auto route = route_to(theirs.address, interface_.index,
                              own.is_hosts_address ? std::optional(own.address) : std::nullopt);
  if (!route || (!route->gateway && !own.is_hosts_address)) return theirs.mac;
  const auto mac = neighbour_mac(route->gateway.value_or(theirs.address), interface_.index,
                                 route->gateway ? 3s : 1s, stop);
  if (!route->gateway)
    return mac && std::ranges::count(theirs.other_macs, *mac) == 0 ? *mac : theirs.mac;
  if (!mac)
    throw Error(
        fmt::format("the router {} does not answer on {}", show(*route->gateway), interface_.name),
        "it is the next hop to " + show(theirs.address),
        "check the route, or give the next hop's MAC with -E");
  return *mac;
}

FramePath PathFinder::settle(const PathSelector& selector, const FrameOffer& theirs,
                             const Stop& stop) {
  FramePath path;
  if (selector.side == Side::client) {
    const auto target = selector.peer_address ? selector.peer_address : best_of(selector, theirs);
    path.own = choose_end(selector, target,
                          target && std::ranges::count(theirs.addresses, *target) > 0
                              ? theirs.names_device
                              : selector.peer_address.has_value());
    peer_->send_frame_end(path.own);
    path.peer = peer_->await_frame_end();
  } else {
    path.peer = peer_->await_frame_end();
    refuse_group(path.peer);
    path.own =
        choose_end(selector, path.peer.address,
                   path.peer.is_hosts_address && path.peer.address != peers_control_address_);
    peer_->send_frame_end(path.own);
  }
  refuse_group(path.peer);
  if (path.own.address.is_v6 != path.peer.address.is_v6)
    throw bad_message("its IP address is of the other family");
  path.next_hop = selector.next_hop ? *selector.next_hop : next_hop(path.own, path.peer, stop);
  return path;
}

std::string PathFinder::sending_interface() const {
  const auto vlan = parent_of_vlan(interface_.index);
  return vlan ? vlan->interface.name : interface_.name;
}

}  // namespace perftest
