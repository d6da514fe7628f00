#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backend/verbs/devices/device.h"
#include "host/socket_address.h"
#include "workload/capabilities.h"
#include "workload/gid.h"

namespace perftest {

// Which entries of a port's table may be used.
struct GidSelector {
  std::optional<std::uint8_t> index;
  std::optional<std::string> name;  // an IP address, or an interface
  std::optional<std::string> kind;  // that was agreed with the peer
  bool prefers_ipv6 = false;
  std::optional<Gid> source;  // the address of --bind_source_ip, which is preferred
};

struct GidEntry {
  std::uint8_t index = 0;
  Gid gid{};
  ibv_gid_type type = IBV_GID_TYPE_IB;
  std::string interface;

  // Such as "RoCE v2, IPv4". Two ends can talk only if theirs are the same.
  [[nodiscard]] std::string kind() const;
};

// As an IP address.
[[nodiscard]] std::string show_gid(const Gid& gid);

// The entries that are in use, and that an address handle can name.
[[nodiscard]] std::vector<GidEntry> gid_table(const Device& device, std::uint8_t port);

// Those that fit, as perftest 6.29 ranks them: the family, then not link-local, then RoCE v2, then
// the lowest index. Within a family, the wish's source comes first. Throws if none fits, naming the
// port as `where`.
[[nodiscard]] std::vector<GidEntry> rank_gids(std::vector<GidEntry> table,
                                              const GidSelector& selector,
                                              const std::string& where);

// The best entry of each kind.
[[nodiscard]] std::vector<GidChoice> gid_choices(std::span<const GidEntry> ranked);

// The GID that RoCE derives from an IP address.
[[nodiscard]] Gid gid_of(const SocketAddress& address);

// Prefers the entries with the control connection's own address, since the route to the peer has
// chosen that. One on another interface, such as a VLAN, is only offered: the peer must move too.
void follow_route(Capabilities& capabilities, std::span<const GidEntry> ranked, const Gid& source);

}  // namespace perftest
