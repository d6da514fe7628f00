#include "backend/frames/path/routes.h"

#include <netinet/in.h>
#include <netlink/route/addr.h>
#include <netlink/route/neighbour.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "host/interface.h"
#include "host/netlink.h"
#include "packet/headers.h"

namespace perftest {
namespace {

int family_of(const IpAddress& address) { return address.is_v6 ? AF_INET6 : AF_INET; }
int length_of(const IpAddress& address) { return address.is_v6 ? 16 : 4; }

IpAddress ip_from(const void* bytes, std::size_t length) {
  IpAddress address{.is_v6 = length == sizeof(address.bytes)};
  std::memcpy(address.bytes.data(), bytes, std::min(length, sizeof(address.bytes)));
  return address;
}

// Calls `take` with each entry of one of the kernel's tables.
template <class Entry>
void for_each_in(int (*read_table)(nl_sock*, nl_cache**), const auto& take) {
  nl_cache* table = nullptr;
  if (const int code = read_table(open_route_netlink().get(), &table); code < 0)
    throw Error("cannot read the kernel's network tables", nl_geterror(code));
  const std::unique_ptr<nl_cache, void (*)(nl_cache*)> owner(table, nl_cache_free);
  for (nl_object* entry = nl_cache_get_first(table); entry != nullptr;
       entry = nl_cache_get_next(entry))
    take(reinterpret_cast<Entry*>(entry));
}

int read_route(nl_msg* answer, void* result) {
  std::array<nlattr*, RTA_MAX + 1> attributes{};
  nlmsghdr* header = nlmsg_hdr(answer);
  const unsigned type = static_cast<const rtmsg*>(nlmsg_data(header))->rtm_type;
  if (nlmsg_parse(header, sizeof(rtmsg), attributes.data(), RTA_MAX, nullptr) < 0 ||
      attributes[RTA_OIF] == nullptr || (type != RTN_UNICAST && type != RTN_LOCAL))
    return NL_OK;
  Route route{.interface = nla_get_s32(attributes[RTA_OIF]), .is_local = type == RTN_LOCAL};
  const auto address_in = [](const nlattr* attribute, std::size_t skipped) {
    return ip_from(static_cast<const std::byte*>(nla_data(attribute)) + skipped,
                   static_cast<std::size_t>(nla_len(attribute)) - skipped);
  };
  if (attributes[RTA_GATEWAY] != nullptr) route.gateway = address_in(attributes[RTA_GATEWAY], 0);
  // This is a gateway of the other family.
  if (attributes[RTA_VIA] != nullptr)
    route.gateway = address_in(attributes[RTA_VIA], sizeof(rtvia));
  *static_cast<std::optional<Route>*>(result) = route;
  return NL_OK;
}

std::optional<Mac> known_mac(const IpAddress& neighbour, int interface) {
  constexpr int has_mac = NUD_REACHABLE | NUD_STALE | NUD_DELAY | NUD_PROBE | NUD_PERMANENT;
  std::optional<Mac> mac;
  for_each_in<rtnl_neigh>(rtnl_neigh_alloc_cache, [&](rtnl_neigh* entry) {
    const nl_addr* address = rtnl_neigh_get_dst(entry);
    const nl_addr* link = rtnl_neigh_get_lladdr(entry);
    if (rtnl_neigh_get_ifindex(entry) == interface && address != nullptr && link != nullptr &&
        (rtnl_neigh_get_state(entry) & has_mac) != 0 && nl_addr_get_len(link) == sizeof(Mac) &&
        ip_from(nl_addr_get_binary_addr(address), nl_addr_get_len(address)) == neighbour)
      std::memcpy(mac.emplace().bytes.data(), nl_addr_get_binary_addr(link), sizeof(Mac));
  });
  return mac;
}

// Without CAP_NET_ADMIN, only traffic starts a look-up. So this sends the discard port nothing.
void prompt_look_up(const IpAddress& neighbour, int interface) {
  constexpr std::uint16_t discard_port = 9;
  const Descriptor sender(socket(family_of(neighbour), SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const std::string name = find_interface(interface).value_or(Interface{}).name;
  setsockopt(sender.get(), SOL_SOCKET, SO_BINDTODEVICE, name.c_str(),
             static_cast<socklen_t>(name.size()));
  const SocketAddress address =
      look_up(show(neighbour), neighbour.is_v6).front().with_port(discard_port);
  sendto(sender.get(), nullptr, 0, MSG_DONTWAIT, address.get(), address.length());
}

}  // namespace

bool InterfaceAddress::is_on_subnet(const IpAddress& other) const {
  for (std::uint32_t bit = 0; bit < prefix_bits; ++bit)
    if (((unsigned{address.bytes.at(bit / 8)} ^ other.bytes.at(bit / 8)) & (0x80U >> (bit % 8))) !=
        0)
      return false;
  return address.is_v6 == other.is_v6;
}

IpAddress ip_of(const SocketAddress& address) {
  if (!address.is_ipv6())
    return ip_from(&reinterpret_cast<const sockaddr_in*>(address.get())->sin_addr, 4);
  const in6_addr& bytes = reinterpret_cast<const sockaddr_in6*>(address.get())->sin6_addr;
  return IN6_IS_ADDR_V4MAPPED(&bytes) ? ip_from(&bytes.s6_addr[12], 4) : ip_from(&bytes, 16);
}

std::vector<InterfaceAddress> host_addresses() {
  std::vector<InterfaceAddress> addresses;
  for_each_in<rtnl_addr>(rtnl_addr_alloc_cache, [&](rtnl_addr* entry) {
    const nl_addr* local = rtnl_addr_get_local(entry);
    const int family = rtnl_addr_get_family(entry);
    if (local != nullptr && (family == AF_INET || family == AF_INET6))
      addresses.push_back({rtnl_addr_get_ifindex(entry),
                           ip_from(nl_addr_get_binary_addr(local), nl_addr_get_len(local)),
                           static_cast<std::uint32_t>(rtnl_addr_get_prefixlen(entry))});
  });
  return addresses;
}

// All of 127.0.0.0/8 is the host's, though only one address of it is listed.
bool is_address_of_host(const IpAddress& address) {
  const auto route = route_to(address);
  return (route && route->is_local) ||
         std::ranges::count(host_addresses(), address, &InterfaceAddress::address) > 0;
}

std::optional<Route> route_to(const IpAddress& destination, int interface,
                              const std::optional<IpAddress>& source) {
  const auto bits = static_cast<unsigned char>(8 * length_of(destination));
  const NetlinkMessage question =
      netlink_message(RTM_GETROUTE, NLM_F_REQUEST,
                      rtmsg{.rtm_family = static_cast<unsigned char>(family_of(destination)),
                            .rtm_dst_len = bits,
                            .rtm_src_len = source ? bits : std::uint8_t{0}});
  nla_put(question.get(), RTA_DST, length_of(destination), destination.bytes.data());
  if (source) nla_put(question.get(), RTA_SRC, length_of(*source), source->bytes.data());
  if (interface != 0) nla_put_s32(question.get(), RTA_OIF, interface);

  std::optional<Route> route;
  const NetlinkSocket kernel = open_route_netlink();
  nl_socket_disable_auto_ack(kernel.get());
  nl_socket_modify_cb(kernel.get(), NL_CB_VALID, NL_CB_CUSTOM, read_route, &route);
  if (nl_send_auto(kernel.get(), question.get()) >= 0) nl_recvmsgs_default(kernel.get());
  return route;
}

std::optional<Mac> neighbour_mac(const IpAddress& neighbour, int interface, Duration longest,
                                 const Stop& stop) {
  std::optional<Mac> mac = known_mac(neighbour, interface);
  if (!mac) prompt_look_up(neighbour, interface);
  for (const Instant deadline = steady_now() + longest; !mac && steady_now() < deadline;
       mac = known_mac(neighbour, interface))
    stop.sleep_until(steady_now() + std::chrono::milliseconds(10));
  return mac;
}

}  // namespace perftest
