#include "backend/fabric/endpoint_name.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <netinet/in.h>
#include <rdma/fi_cm.h>

#include <algorithm>
#include <cstring>

#include "control/control_protocol.h"
#include "util/text.h"

namespace perftest {
namespace {

bool is_multicast(const SocketAddress& address) {
  if (address.is_ipv6())
    return IN6_IS_ADDR_MULTICAST(&reinterpret_cast<const sockaddr_in6*>(address.get())->sin6_addr);
  return IN_MULTICAST(ntohl(reinterpret_cast<const sockaddr_in*>(address.get())->sin_addr.s_addr));
}

}  // namespace

bool is_loopback(const SocketAddress& address) {
  const std::string text = address.host();
  return text == "::1" || text.starts_with("127.") || text.starts_with("::ffff:127.");
}

EndpointName name_of(fid& endpoint) {
  EndpointName name(256);
  std::size_t bytes = name.size();
  check_fabric_call(fi_getname(&endpoint, name.data(), &bytes), "name an endpoint");
  name.resize(bytes);
  return name;
}

std::optional<SocketAddress> ip_address_in(const fi_info& info,
                                           std::span<const std::uint8_t> name) {
  const auto format = info.addr_format;
  if (format != FI_SOCKADDR && format != FI_SOCKADDR_IN && format != FI_SOCKADDR_IN6)
    return std::nullopt;
  SocketAddress address;
  std::copy_n(name.begin(), std::min(name.size(), sizeof(address.storage)),
              reinterpret_cast<std::uint8_t*>(&address.storage));
  const bool is_ip = address.is_ipv6() || address.storage.ss_family == AF_INET;
  return is_ip && name.size() >= address.length() ? std::optional(address) : std::nullopt;
}

std::string show_name(const fi_info& info, const EndpointName& name) {
  if (const auto address = ip_address_in(info, name)) {
    // The port is in the same place in both families.
    const unsigned port = ntohs(reinterpret_cast<const sockaddr_in*>(address->get())->sin_port);
    return fmt::format("{} port {}", address->host(), port);
  }
  if (info.addr_format == FI_ADDR_STR)
    return printable(std::string(name.begin(), std::ranges::find(name, 0)));
  return fmt::format("{:02x}", fmt::join(name, ""));
}

void check_name(const fi_info& info, const EndpointName& own, const EndpointName& theirs) {
  if (info.addr_format == FI_ADDR_STR) {
    if (std::ranges::count(theirs, 0) == 0) throw bad_message("an endpoint's name has no end");
    return;
  }
  const auto near = ip_address_in(info, own);
  const auto far = ip_address_in(info, theirs);
  if (near && far && near->is_ipv6() != far->is_ipv6())
    throw Error("one side's endpoint has an IPv4 address and the other's has not",
                fmt::format("they are {} and {}", near->host(), far->host()),
                "name domains that have addresses of one family");
  if (near && far && is_loopback(*near) != is_loopback(*far))
    throw Error("only one side's endpoint is on the loopback interface",
                fmt::format("they are at {} and {}", near->host(), far->host()),
                "check that the interface is up, or name it as the domain");
  if (own.size() != theirs.size() || near.has_value() != far.has_value())
    throw Error("the two sides' endpoints have different kinds of address", {},
                "use one release of libfabric on both");
  // Any member of a group could answer a probe, and the others would get the stream too.
  if (far && is_multicast(*far)) throw bad_message("its endpoint is not at a unicast address");
}

}  // namespace perftest
