#include "packet/rule.h"

#include <arpa/inet.h>

#include <algorithm>
#include <optional>

#include "packet/bytes.h"

namespace perftest {
namespace {

constexpr std::uint32_t port_count = 65536;

// Sets a field, which is already in network order, and its whole mask.
template <class Field>
void require(Field& value, Field& mask, const void* bytes) {
  std::memcpy(&value, bytes, sizeof(value));
  std::memset(&mask, 0xff, sizeof(mask));
}

void require_16(std::uint16_t& value, std::uint16_t& mask, std::uint16_t number) {
  value = htons(number);
  mask = UINT16_MAX;
}

// An initialiser may leave the padding as it was on the stack, and g++ 11 does.
template <class Specification>
Specification zeroed(ibv_flow_spec_type type) {
  Specification spec;
  std::memset(&spec, 0, sizeof(spec));
  spec.type = type;
  return spec;
}

template <class Specification>
Specification between_addresses(ibv_flow_spec_type type, const Headers& own) {
  auto spec = zeroed<Specification>(type);
  if (const auto& peer = own.destination.address)
    require(spec.val.src_ip, spec.mask.src_ip, peer->bytes.data());
  if (const auto& self = own.source.address)
    require(spec.val.dst_ip, spec.mask.dst_ip, self->bytes.data());
  return spec;
}

void add_network(Rule& rule, const Match& match) {
  const Headers& own = match.own;
  const bool matches_tos = match.matches_class && own.tos;
  if (own.network == Network::ipv6) {
    auto spec = between_addresses<ibv_flow_spec_ipv6>(IBV_FLOW_SPEC_IPV6, own);
    if (matches_tos) require(spec.val.traffic_class, spec.mask.traffic_class, &*own.tos);
    if (match.matches_class && own.flow_label) {
      // The kernel refuses a mask wider than the label.
      spec.val.flow_label = htonl(*own.flow_label);
      spec.mask.flow_label = htonl(0xfffff);
    }
    rule.add(spec);
  } else if (matches_tos) {
    auto spec = between_addresses<ibv_flow_spec_ipv4_ext>(IBV_FLOW_SPEC_IPV4_EXT, own);
    require(spec.val.tos, spec.mask.tos, &*own.tos);
    rule.add(spec);
  } else {
    rule.add(between_addresses<ibv_flow_spec_ipv4>(IBV_FLOW_SPEC_IPV4, own));
  }
}

Rule rule_from(const Match& match, const std::optional<Mac>& sender) {
  const Headers& own = match.own;
  Rule rule(IBV_FLOW_ATTR_NORMAL, match.port);
  auto link = zeroed<ibv_flow_spec_eth>(IBV_FLOW_SPEC_ETH);
  require(link.val.dst_mac, link.mask.dst_mac, own.source.mac.bytes.data());
  if (sender) require(link.val.src_mac, link.mask.src_mac, sender->bytes.data());
  if (own.ethertype) require_16(link.val.ether_type, link.mask.ether_type, *own.ethertype);
  rule.add(link);
  if (!own.shows_network()) return rule;

  add_network(rule, match);
  if (!own.has_ports()) return rule;
  auto ports = zeroed<ibv_flow_spec_tcp_udp>(own.protocol == Protocol::tcp ? IBV_FLOW_SPEC_TCP
                                                                           : IBV_FLOW_SPEC_UDP);
  require_16(ports.val.dst_port, ports.mask.dst_port, own.source.port);
  require_16(ports.val.src_port, ports.mask.src_port, own.destination.port);
  rule.add(ports);
  return rule;
}

Rule rule_with_ports(Match match, std::uint64_t own_step, std::uint64_t peer_step) {
  match.own.source.port = static_cast<std::uint16_t>(match.own.source.port + own_step);
  match.own.destination.port = static_cast<std::uint16_t>(match.own.destination.port + peer_step);
  return rule_from(match, std::nullopt);
}

bool matches_ports(const Headers& own) { return own.shows_network() && own.has_ports(); }

}  // namespace

Rule rule_for_flow(const Match& match, std::uint32_t flow) {
  return rule_with_ports(match, flow, flow);
}

Rule rule_for_group(const Mac& group, std::uint8_t port) {
  Match match{.port = port};
  match.own.source.mac = group;
  return rule_from(match, std::nullopt);
}

std::uint64_t distinct_rules(const Headers& own) {
  if (!matches_ports(own)) return std::uint64_t{1} << 32U;
  return std::uint64_t{port_count - own.source.port} * (port_count - own.destination.port);
}

Rule distinct_rule(const Match& match, std::uint64_t number) {
  if (matches_ports(match.own)) {
    const std::uint32_t own_ports = port_count - match.own.source.port;
    return rule_with_ports(match, number % own_ports, number / own_ports);
  }
  // The source MACs are locally administered, so the rules take no real traffic from the kernel.
  Mac sender{{0x02, 0xfe}};
  write32(sender.bytes, 2, number);
  return rule_from(match, sender);
}

ibv_gid group_gid(const Mac& group) {
  ibv_gid gid{};
  std::ranges::copy(group.bytes, &gid.raw[sizeof(gid) - sizeof(Mac)]);
  return gid;
}

}  // namespace perftest
