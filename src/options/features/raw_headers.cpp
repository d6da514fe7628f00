#include <charconv>

#include "options/features/features.h"

namespace perftest {

namespace {

using namespace tools;

// perftest takes any six characters as hexadecimal. Fewer, with no 0x, might be decimal.
std::optional<std::uint16_t> parse_ethertype(std::string_view text) {
  if (text.starts_with("0x") || text.starts_with("0X"))
    text.remove_prefix(2);
  else if (text.size() != 6)
    return std::nullopt;
  std::uint16_t type = 0;
  if (std::from_chars(text.begin(), text.end(), type, 16).ptr != text.end() || type == 0)
    return std::nullopt;
  if (type == vlan_type || type == service_vlan_type)
    throw Error("that is the start of a VLAN tag, which --vlan_en adds");
  return type;
}

Value ethertype() {
  return parsed(&RawOptions::ethertype, "0xhhhh", "not a type from 0x0001 to 0xffff",
                parse_ethertype, [](std::uint16_t type) { return fmt::format("{:#06x}", type); });
}

Json describe(const L4Address& l4_address, bool has_port) {
  return {{"mac", show(l4_address.mac)},
          {"address", l4_address.address ? Json(show(*l4_address.address)) : Json()},
          {"port", has_port ? Json(l4_address.port) : Json()}};
}

Json describe(const RawPlan& raw) {
  constexpr auto networks = name_table<Network>(
      {{Network::none, "none"}, {Network::ipv4, "IPv4"}, {Network::ipv6, "IPv6"}});
  const Headers& headers = raw.headers;
  const char* protocol = headers.protocol == Protocol::tcp ? "TCP" : "UDP";
  return {{"local", describe(headers.source, headers.has_ports())},
          {"remote", describe(headers.destination, headers.has_ports())},
          {"vlan_id", headers.vlan ? Json(headers.vlan->id) : Json()},
          {"vlan_priority", headers.vlan ? Json(headers.vlan->priority) : Json()},
          {"ethertype", json_of(headers.ethertype)},
          {"network", name_in(networks, headers.network)},
          {"protocol", headers.has_ports() ? protocol : "none"},
          {"tos", json_of(headers.tos)},
          {"hop_limit", headers.hop_limit},
          {"flow_label", json_of(headers.flow_label)},
          {"flows", raw.flow_schedule.flows},
          {"frames_per_turn", raw.flow_schedule.burst},
          {"size_mix", raw.size_mix ? Json(show(*raw.size_mix)) : Json()},
          {"promiscuous", raw.promiscuous},
          {"sniffer", raw.sniffer},
          {"multicast", raw.multicast},
          {"forwards", raw.forwards},
          {"scatters_fcs", raw.scatters_fcs},
          {"burst_frames", raw.burst}};
}

}  // namespace

// clang-format off
Feature raw_headers_feature() {
  return {.title = "Headers", .options = {
    {.name = "tcp", .value = flag(&Options::tcp), .tools = raw, .elsewhere = Elsewhere::noted, .raw_scope = Scope::shared,
     .help = "TCP segments instead of UDP. No connection is made"},
    {.name = "raw_ipv6", .value = flag(&Options::ipv6), .tools = raw, .elsewhere = Elsewhere::noted, .raw_scope = Scope::shared,
     .help = "IPv6 instead of IPv4. An IPv6 address implies it"},
    {.name = "ethertype", .letter = 'Y', .value = ethertype(), .tools = raw,
     .elsewhere = Elsewhere::noted, .raw_scope = Scope::matched,
     .help = "EtherType to send and to match (default: by the headers)"},
    {.name = "hop_limit", .letter = 'L', .value = integer(&Options::hop_limit, {0, 255}),
     .neutral = "64", .tools = raw, .raw_scope = Scope::shared,
     .help = "IPv4 TTL or IPv6 hop limit (default 64)"},
    {.name = "vlan_en", .value = flag(&Options::vlan), .tools = framing,
     .elsewhere = Elsewhere::noted, .raw_scope = Scope::shared,
     .help = "Add an 802.1Q tag"},
    {.name = "vlan_pcp", .value = integer(&Options::vlan_priority, {0, Vlan::every_priority}),
     .tools = framing, .elsewhere = Elsewhere::noted, .raw_scope = Scope::shared,
     .help = "Add a tag with this priority (default 1); 8 takes each in turn"},
    {.name = "vlan-id", .value = integer(&Options::vlan_id, {0, 4094}), .tools = framing, .raw_scope = Scope::shared,
     .help = "Add a tag with this VLAN id (default 1)"},
    {.name = "disable_fcs", .value = flag(&Options::no_fcs), .tools = framing,
     .elsewhere = Elsewhere::accepted, .level = Level::mock,
     .help = "Keep the frame check sequence out of the receive buffer"},
  }, .settings = {
    {"raw", +[](const StreamPlan& stream) { return stream.raw ? describe(*stream.raw) : Json(); }},
  }};
}
// clang-format on

}  // namespace perftest
