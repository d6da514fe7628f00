#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace perftest {

struct SocketAddress {
  sockaddr_storage storage{};

  [[nodiscard]] static SocketAddress any(bool ipv6);
  [[nodiscard]] static SocketAddress of(const sockaddr* address);
  // The address that a socket is bound to.
  [[nodiscard]] static SocketAddress of_socket(int descriptor);

  [[nodiscard]] sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }
  [[nodiscard]] bool is_ipv6() const { return storage.ss_family == AF_INET6; }
  [[nodiscard]] socklen_t length() const;
  [[nodiscard]] SocketAddress with_port(std::uint16_t port) const;
  [[nodiscard]] std::string host() const;
};

// Returns at least one address. An IPv6 literal resolves even if `ipv6` is false.
[[nodiscard]] std::vector<SocketAddress> look_up(const std::string& host, bool ipv6);

// Lists the addresses of this machine's interfaces.
[[nodiscard]] std::vector<SocketAddress> local_addresses(bool ipv6);

// The address that the routing table would send from.
[[nodiscard]] std::optional<SocketAddress> source_toward(const SocketAddress& destination);
// The name of the interface that has this address of ours.
[[nodiscard]] std::string interface_with(const SocketAddress& address);

}  // namespace perftest
