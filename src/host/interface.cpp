#include "host/interface.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <linux/if_ether.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netlink/route/link.h>
#include <netlink/route/link/vlan.h>
#include <netpacket/packet.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <utility>

#include "host/netlink.h"
#include "util/descriptor.h"
#include "util/error.h"

namespace perftest {
namespace {

constexpr unsigned lower_up = 1U << 16U;  // IFF_LOWER_UP, which glibc's header lacks

using LinkDetails = std::unique_ptr<rtnl_link, void (*)(rtnl_link*)>;

LinkDetails details_of(int index) {
  rtnl_link* link = nullptr;
  rtnl_link_get_kernel(open_route_netlink().get(), index, nullptr, &link);
  return {link, rtnl_link_put};
}

}  // namespace

std::vector<Interface> list_interfaces() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) throw system_failure("cannot list the interfaces", errno);
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(first, freeifaddrs);
  const Descriptor asker =
      Descriptor::checked(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), "create a socket");

  std::vector<Interface> interfaces;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != AF_PACKET) continue;
    ifreq request{};
    std::string_view(entry->ifa_name).copy(request.ifr_name, IFNAMSIZ - 1);
    // The interface has just been removed.
    if (ioctl(asker.get(), SIOCGIFMTU, &request) != 0) continue;
    const auto* link = reinterpret_cast<const sockaddr_ll*>(entry->ifa_addr);
    const bool is_loopback = link->sll_hatype == ARPHRD_LOOPBACK;
    Interface& interface = interfaces.emplace_back(
        Interface{.name = entry->ifa_name,
                  .index = link->sll_ifindex,
                  .mtu_bytes = static_cast<std::uint32_t>(request.ifr_mtu),
                  .carries_ethernet = is_loopback || link->sll_hatype == ARPHRD_ETHER,
                  .is_loopback = is_loopback,
                  .is_up = (entry->ifa_flags & IFF_UP) != 0,
                  .has_carrier = (entry->ifa_flags & lower_up) != 0,
                  .is_running = (entry->ifa_flags & IFF_RUNNING) != 0});
    std::copy_n(link->sll_addr, interface.mac.size(), interface.mac.begin());
  }
  return interfaces;
}

std::optional<Interface> find_interface(int index) {
  for (Interface& interface : list_interfaces())
    if (interface.index == index) return std::move(interface);
  return std::nullopt;
}

std::optional<VlanParent> parent_of_vlan(int index) {
  const LinkDetails link = details_of(index);
  std::int32_t other_namespace = 0;
  if (!link || rtnl_link_is_vlan(link.get()) == 0 ||
      rtnl_link_vlan_get_protocol(link.get()) != htons(ETH_P_8021Q) ||
      rtnl_link_get_link_netnsid(link.get(), &other_namespace) == 0)
    return std::nullopt;
  const LinkDetails lower = details_of(rtnl_link_get_link(link.get()));
  const auto parent = find_interface(rtnl_link_get_link(link.get()));
  if (!lower || !parent || rtnl_link_is_vlan(lower.get()) != 0) return std::nullopt;
  return VlanParent{*parent, static_cast<std::uint16_t>(rtnl_link_vlan_get_id(link.get()))};
}

// Drivers differ in which of the two they raise when a ring is full.
std::uint64_t receive_drops(std::string_view name) {
  const auto interface = find_interface(name);
  const LinkDetails link = details_of(interface ? interface->index : 0);
  return link ? rtnl_link_get_stat(link.get(), RTNL_LINK_RX_DROPPED) +
                    rtnl_link_get_stat(link.get(), RTNL_LINK_RX_MISSED_ERR)
              : 0;
}

bool records_receive_queues(const Interface& interface) {
  const LinkDetails link = details_of(interface.index);
  return link && !interface.is_loopback && rtnl_link_get_type(link.get()) == nullptr;
}

std::optional<Interface> find_interface(std::string_view name) {
  for (Interface& interface : list_interfaces())
    if (interface.name == name) return std::move(interface);
  return std::nullopt;
}

}  // namespace perftest
