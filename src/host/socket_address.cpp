#include "host/socket_address.h"

#include <fmt/format.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <netinet/in.h>

#include <array>
#include <cstring>
#include <memory>

#include "util/descriptor.h"
#include "util/error.h"
#include "util/text.h"

namespace perftest {

SocketAddress SocketAddress::any(bool ipv6) {
  return {{.ss_family = static_cast<sa_family_t>(ipv6 ? AF_INET6 : AF_INET)}};
}

SocketAddress SocketAddress::of(const sockaddr* address) {
  SocketAddress copy = any(address->sa_family == AF_INET6);
  std::memcpy(&copy.storage, address, copy.length());
  return copy;
}

SocketAddress SocketAddress::of_socket(int descriptor) {
  SocketAddress address;
  socklen_t length = sizeof(address.storage);
  getsockname(descriptor, address.get(), &length);
  return address;
}

socklen_t SocketAddress::length() const {
  return is_ipv6() ? sizeof(sockaddr_in6) : sizeof(sockaddr_in);
}

SocketAddress SocketAddress::with_port(std::uint16_t port) const {
  static_assert(offsetof(sockaddr_in, sin_port) == offsetof(sockaddr_in6, sin6_port));
  SocketAddress copy = *this;
  const in_port_t ordered = htons(port);
  std::memcpy(reinterpret_cast<char*>(&copy.storage) + offsetof(sockaddr_in, sin_port), &ordered,
              sizeof(ordered));
  return copy;
}

std::string SocketAddress::host() const {
  std::array<char, NI_MAXHOST> text{};
  getnameinfo(get(), length(), text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  return text.data();
}

std::vector<SocketAddress> look_up(const std::string& host, bool ipv6) {
  ipv6 = ipv6 || host.find(':') != std::string::npos;
  const addrinfo hints{.ai_family = ipv6 ? AF_INET6 : AF_INET, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int code = getaddrinfo(host.c_str(), nullptr, &hints, &found); code != 0)
    throw Error(fmt::format("cannot find an IPv{} address for '{}'", ipv6 ? 6 : 4, printable(host)),
                gai_strerror(code));
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
  std::vector<SocketAddress> addresses;
  for (; found != nullptr; found = found->ai_next)
    addresses.push_back(SocketAddress::of(found->ai_addr));
  return addresses;
}

namespace {

std::vector<std::pair<std::string, SocketAddress>> addresses_by_interface(bool ipv6) {
  ifaddrs* entry = nullptr;
  if (getifaddrs(&entry) != 0) throw system_failure("cannot list the interfaces", errno);
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(entry, freeifaddrs);
  std::vector<std::pair<std::string, SocketAddress>> addresses;
  for (; entry != nullptr; entry = entry->ifa_next)
    if (entry->ifa_addr != nullptr && entry->ifa_addr->sa_family == (ipv6 ? AF_INET6 : AF_INET))
      addresses.emplace_back(entry->ifa_name, SocketAddress::of(entry->ifa_addr));
  return addresses;
}

}  // namespace

std::vector<SocketAddress> local_addresses(bool ipv6) {
  std::vector<SocketAddress> addresses;
  for (const auto& [interface, address] : addresses_by_interface(ipv6))
    addresses.push_back(address);
  return addresses;
}

// Connecting a datagram socket sends nothing.
std::optional<SocketAddress> source_toward(const SocketAddress& destination) {
  const Descriptor asker(socket(destination.storage.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (connect(asker.get(), destination.get(), destination.length()) != 0) return std::nullopt;
  return SocketAddress::of_socket(asker.get());
}

std::string interface_with(const SocketAddress& address) {
  for (const auto& [interface, own] : addresses_by_interface(address.is_ipv6()))
    if (own.host() == address.host()) return printable(interface);
  return address.host();
}

}  // namespace perftest
