#include "backend/verbs/setup/gids.h"

#include <fmt/format.h>
#include <net/if.h>

#include <algorithm>
#include <array>
#include <bit>
#include <tuple>

#include "packet/address.h"
#include "util/error.h"
#include "util/text.h"

namespace perftest {
namespace {

bool is_link_local(const Gid& gid) {
  if (is_ipv4(gid)) return gid[12] == 169 && gid[13] == 254;
  return gid[0] == 0xfe && (gid[1] & 0xc0U) == 0x80;
}

bool is_named(const GidEntry& entry, const std::string& name) {
  const auto address = parse_mapped_ip(name);
  return address ? *address == entry.gid : entry.interface == name;
}

std::string list_gids(const std::vector<GidEntry>& table) {
  constexpr std::size_t most_listed = 8;
  std::vector<std::string> indexes;
  std::vector<std::string> entries;
  for (const GidEntry& entry : table) {
    indexes.push_back(std::to_string(entry.index));
    if (entries.size() < most_listed)
      entries.push_back(fmt::format("{} is {}{} ({})", entry.index, show_gid(entry.gid),
                                    entry.interface.empty() ? "" : " on " + entry.interface,
                                    entry.kind()));
  }
  return fmt::format("--gid-index (-x) may be {}: {}", join(indexes, ", "), join(entries, "; "));
}

}  // namespace

std::string GidEntry::kind() const {
  if (type == IBV_GID_TYPE_IB) return "InfiniBand";
  return fmt::format("RoCE v{}, IPv{}", type == IBV_GID_TYPE_ROCE_V2 ? 2 : 1, is_ipv4(gid) ? 4 : 6);
}

std::string show_gid(const Gid& gid) {
  if (is_ipv4(gid)) return show(IpAddress{.bytes = {gid[12], gid[13], gid[14], gid[15]}});
  return show(IpAddress{.is_v6 = true, .bytes = gid});
}

std::vector<GidEntry> gid_table(const Device& device, std::uint8_t port) {
  std::vector<GidEntry> table;
  for (const ibv_gid_entry& entry : device.gids(port)) {
    if (entry.gid_index > UINT8_MAX) continue;
    std::array<char, IF_NAMESIZE> interface{};
    if (entry.ndev_ifindex != 0) if_indextoname(entry.ndev_ifindex, interface.data());
    table.push_back({.index = static_cast<std::uint8_t>(entry.gid_index),
                     .gid = std::bit_cast<Gid>(entry.gid),
                     .type = static_cast<ibv_gid_type>(entry.gid_type),
                     .interface = printable(interface.data())});
  }
  return table;
}

std::vector<GidEntry> rank_gids(std::vector<GidEntry> table, const GidSelector& selector,
                                const std::string& where) {
  if (table.empty())
    throw Error(where + " has no GID", "every entry is zero here",
                "give its interface an IP address. A container sees only the entries of its own "
                "interfaces");
  const std::string usable = list_gids(table);
  std::erase_if(table, [&](const GidEntry& entry) {
    return selector.index.value_or(entry.index) != entry.index ||
           (selector.name && !is_named(entry, *selector.name)) ||
           (selector.kind && *selector.kind != entry.kind());
  });
  if (table.empty() && selector.index)
    throw Error(fmt::format("{} has no GID at index {}", where, *selector.index), {}, usable);
  if (table.empty())
    throw Error(fmt::format("{} has no GID for {}", where,
                            printable(selector.name.value_or(selector.kind.value_or("")))),
                {}, usable);

  std::ranges::sort(table, {}, [&](const GidEntry& entry) {
    return std::tuple(is_ipv4(entry.gid) == selector.prefers_ipv6, entry.gid != selector.source,
                      is_link_local(entry.gid), entry.type != IBV_GID_TYPE_ROCE_V2, entry.index);
  });
  // The peer must not move this side off the address family that the user asked for.
  if (selector.prefers_ipv6 && !is_ipv4(table.front().gid))
    std::erase_if(table, [](const GidEntry& entry) { return is_ipv4(entry.gid); });
  return table;
}

std::vector<GidChoice> gid_choices(std::span<const GidEntry> ranked) {
  std::vector<GidChoice> choices;
  for (const GidEntry& entry : ranked)
    if (entry.type != IBV_GID_TYPE_IB &&
        std::ranges::count(choices, entry.kind(), &GidChoice::kind) == 0)
      choices.push_back({.kind = entry.kind(), .index = entry.index});
  return choices;
}

Gid gid_of(const SocketAddress& address) {
  const std::string host = address.host();
  return parse_mapped_ip(host.substr(0, host.find('%'))).value();
}

void follow_route(Capabilities& capabilities, std::span<const GidEntry> ranked, const Gid& source) {
  for (GidChoice& choice : capabilities.gid_choices) {
    const auto on_route = std::ranges::find_if(ranked, [&](const GidEntry& entry) {
      return entry.gid == source && entry.kind() == choice.kind;
    });
    if (on_route == ranked.end()) continue;
    capabilities.has_route_gid = true;
    const auto best = std::ranges::find(ranked, choice.index, &GidEntry::index);
    // A link-local address reaches fewer peers than the best does, so the peer must have one too.
    if (on_route->interface != best->interface || is_link_local(source)) {
      choice.index_on_route = on_route->index;
      continue;
    }
    if (capabilities.gid_index == choice.index) capabilities.gid_index = on_route->index;
    choice.index = on_route->index;
  }
}

}  // namespace perftest
