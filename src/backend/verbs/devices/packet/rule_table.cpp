#include "backend/verbs/devices/packet/rule_table.h"

#include <arpa/inet.h>

#include <bit>
#include <cstring>

#include "packet/parsed_frame.h"

namespace perftest::packet {
namespace {

using Fields = RuleTable::Fields;

template <class To>
void copy_into(To& field, const void* bytes, std::size_t count = sizeof(To)) {
  std::memcpy(static_cast<void*>(&field), bytes, count);
}

void take(Fields& fields, const ibv_flow_eth_filter& filter) {
  copy_into(fields.destination_mac, filter.dst_mac);
  copy_into(fields.source_mac, filter.src_mac);
  fields.type = filter.ether_type;
  fields.vlan = filter.vlan_tag;
}

void take_addresses(Fields& fields, const auto& filter) {
  copy_into(fields.source, &filter.src_ip, sizeof(filter.src_ip));
  copy_into(fields.destination, &filter.dst_ip, sizeof(filter.dst_ip));
}

void take(Fields& fields, const ibv_flow_ipv4_filter& filter) { take_addresses(fields, filter); }

void take(Fields& fields, const ibv_flow_ipv4_ext_filter& filter) {
  take_addresses(fields, filter);
  fields.protocol |= filter.proto;
  fields.tos = filter.tos;
  fields.hop_limit = filter.ttl;
}

void take(Fields& fields, const ibv_flow_ipv6_filter& filter) {
  take_addresses(fields, filter);
  fields.flow_label = filter.flow_label;
  fields.protocol |= filter.next_hdr;
  fields.tos = filter.traffic_class;
  fields.hop_limit = filter.hop_limit;
}

void take(Fields& fields, const ibv_flow_tcp_udp_filter& filter) {
  fields.source_port = filter.src_port;
  fields.destination_port = filter.dst_port;
}

bool take_specification(RuleTable::Pattern& pattern, const ibv_flow_spec& any) {
  const auto both = [&](const auto& specification) {
    take(pattern.value, specification.val);
    take(pattern.mask, specification.mask);
    return specification.size == sizeof(specification);
  };
  const auto require = [&](auto field, std::uint8_t value) {
    pattern.value.*field = value;
    pattern.mask.*field = UINT8_MAX;
  };
  switch (any.hdr.type) {
    case IBV_FLOW_SPEC_ETH:
      return both(any.eth);
    case IBV_FLOW_SPEC_IPV4:
      require(&Fields::ip_version, 4);
      return both(any.ipv4);
    case IBV_FLOW_SPEC_IPV4_EXT:
      require(&Fields::ip_version, 4);
      return both(any.ipv4_ext) && any.ipv4_ext.mask.flags == 0;
    case IBV_FLOW_SPEC_IPV6:
      require(&Fields::ip_version, 6);
      return both(any.ipv6);
    case IBV_FLOW_SPEC_TCP:
    case IBV_FLOW_SPEC_UDP:
      require(&Fields::protocol, any.hdr.type == IBV_FLOW_SPEC_TCP ? IPPROTO_TCP : IPPROTO_UDP);
      require(&Fields::has_ports, 1);
      return both(any.tcp_udp);
    default:
      return false;
  }
}

Fields fields_of(ConstBytes frame, std::optional<std::uint16_t> vlan) {
  const ParsedFrame layers = parse_frame(frame);
  Fields fields{.type = htons(layers.type)};
  copy_into(fields.destination_mac, frame.data());
  copy_into(fields.source_mac, &frame[sizeof(Mac)]);
  if (!vlan && layers.network_at > ethernet_header_bytes) vlan = read16(frame, type_at + 2);
  fields.vlan = htons(vlan.value_or(0));

  const ConstBytes packet = frame.subspan(layers.network_at);
  const auto take_addresses_of = [&](Network network) {
    const std::uint8_t* source = &packet[source_address_at(network)];
    copy_into(fields.source, source, address_bytes(network));
    copy_into(fields.destination, source + address_bytes(network), address_bytes(network));
  };
  if (layers.network == Network::ipv4) {
    take_addresses_of(Network::ipv4);
    fields.ip_version = 4;
    fields.tos = packet[1];
    fields.hop_limit = packet[8];
    fields.protocol = packet[9];
  } else if (layers.network == Network::ipv6) {
    take_addresses_of(Network::ipv6);
    fields.ip_version = 6;
    fields.tos = static_cast<std::uint8_t>(read16(packet, 0) >> 4U);
    fields.flow_label = htonl(read32(packet, 0) & 0xfffffU);
    fields.protocol = packet[6];
    fields.hop_limit = packet[7];
  }
  if (layers.protocol != Protocol::none) {
    fields.has_ports = 1;
    copy_into(fields.source_port, &frame[layers.transport_at]);
    copy_into(fields.destination_port, &frame[layers.transport_at + 2]);
  }
  return fields;
}

}  // namespace

std::optional<RuleTable::Pattern> RuleTable::pattern_of(const ibv_flow_attr& rule) {
  if (rule.flags != 0 || rule.comp_mask != 0) return std::nullopt;
  // A frame is delivered only once, so default and sniffer rules rank below all normal rules.
  if (rule.type == IBV_FLOW_ATTR_ALL_DEFAULT || rule.type == IBV_FLOW_ATTR_SNIFFER)
    return Pattern{.rank = std::uint32_t{UINT16_MAX} + rule.type};
  if (rule.type != IBV_FLOW_ATTR_NORMAL) return std::nullopt;

  Pattern pattern{.rank = rule.priority};
  const auto* next = reinterpret_cast<const std::byte*>(&rule + 1);
  for (unsigned index = 0; index < rule.num_of_specs; ++index) {
    ibv_flow_spec specification{};
    copy_into(specification.hdr, next);
    if (specification.hdr.size > sizeof(specification)) return std::nullopt;
    copy_into(specification, next, specification.hdr.size);
    if (!take_specification(pattern, specification)) return std::nullopt;
    next += specification.hdr.size;
  }
  return pattern;
}

RuleTable::Pattern RuleTable::pattern_of(const Mac& destination) {
  Pattern pattern{.value = {.destination_mac = destination}};
  pattern.mask.destination_mac.bytes.fill(UINT8_MAX);
  return pattern;
}

std::size_t RuleTable::Hash::operator()(const Key& key) const {
  std::uint64_t hash = 0;
  for (const std::uint64_t word : key) hash = std::rotl(hash, 23) + (word * 0x9e3779b97f4a7c15);
  return hash ^ (hash >> 32U);
}

RuleTable::Key RuleTable::Kind::key_of(const Fields& fields) const {
  auto key = std::bit_cast<Key>(fields);
  for (std::size_t word = 0; word < key.size(); ++word) key[word] &= mask[word];
  return key;
}

std::list<RuleTable::Kind>::iterator RuleTable::kind_of(const Pattern& pattern) {
  const auto mask = std::bit_cast<Key>(pattern.mask);
  auto kind = kinds_.begin();
  for (; kind != kinds_.end() && kind->rank <= pattern.rank; ++kind)
    if (kind->rank == pattern.rank && kind->mask == mask) return kind;
  return kinds_.insert(kind, Kind{.rank = pattern.rank, .mask = mask});
}

bool RuleTable::add(const Pattern& pattern, ibv_qp* qp) {
  Kind& kind = *kind_of(pattern);
  return kind.targets.emplace(kind.key_of(pattern.value), qp).second;
}

void RuleTable::remove(const Pattern& pattern) {
  const auto kind = kind_of(pattern);
  kind->targets.erase(kind->key_of(pattern.value));
  if (kind->targets.empty()) kinds_.erase(kind);
}

ibv_qp* RuleTable::match(ConstBytes frame, std::optional<std::uint16_t> vlan) const {
  if (frame.size() < ethernet_header_bytes) return nullptr;
  const Fields fields = fields_of(frame, vlan);
  for (const Kind& kind : kinds_)
    if (const auto found = kind.targets.find(kind.key_of(fields)); found != kind.targets.end())
      return found->second;
  return nullptr;
}

}  // namespace perftest::packet
