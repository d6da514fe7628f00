#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "devices/device.h"
#include "parameters/request.h"

namespace perftest {

// Which entries of a port's table may be used.
struct GidWish {
  std::optional<std::uint8_t> index;
  std::optional<std::string> name;  // an IP address, or an interface
  std::optional<std::string> kind;  // that was agreed with the peer
  bool prefers_ipv6 = false;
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
// the lowest index. Throws if none does, naming the port as `where`.
[[nodiscard]] std::vector<GidEntry> rank_gids(std::vector<GidEntry> table, const GidWish& wish,
                                              const std::string& where);

}  // namespace perftest
