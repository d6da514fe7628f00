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

// Selects which entries of a port's GID table may be used.
struct GidSelector {
  std::optional<std::uint8_t> index;
  std::optional<std::string> name;  // This is an IP address or an interface name.
  std::optional<std::string> kind;  // This is the kind that was agreed with the peer.
  bool prefers_ipv6 = false;
  std::optional<Gid> source;  // This address, from --bind_source_ip, is preferred.
};

struct GidEntry {
  std::uint8_t index = 0;
  Gid gid{};
  ibv_gid_type type = IBV_GID_TYPE_IB;
  std::string interface;

  // Returns text such as "RoCE v2, IPv4". Two ends can communicate only if their kinds match.
  [[nodiscard]] std::string kind() const;
};

// Formats the GID as an IP address.
[[nodiscard]] std::string show_gid(const Gid& gid);

// Returns the entries that are in use and that an address handle can name.
[[nodiscard]] std::vector<GidEntry> gid_table(const Device& device, std::uint8_t port);

// Ranks the matching entries as upstream perftest 6.29 does: by family, then not link-local, then
// RoCE v2, then lowest index. Within a family, `selector.source` comes first. Throws if no entry
// matches, naming the port as `where`.
[[nodiscard]] std::vector<GidEntry> rank_gids(std::vector<GidEntry> table,
                                              const GidSelector& selector,
                                              const std::string& where);

// The best entry of each kind.
[[nodiscard]] std::vector<GidChoice> gid_choices(std::span<const GidEntry> ranked);

// The GID that RoCE derives from an IP address.
[[nodiscard]] Gid gid_of(const SocketAddress& address);

// Prefers the entries with the control connection's source address, since routing chose it. An
// entry on another interface, such as a VLAN, is only offered, because the peer must switch too.
void follow_route(Capabilities& capabilities, std::span<const GidEntry> ranked, const Gid& source);

}  // namespace perftest
