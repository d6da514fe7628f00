#include "parameters/raw_option_table.h"

#include <fmt/format.h>

#include <charconv>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "packet/headers.h"
#include "parameters/tool_sets.h"
#include "util/error.h"
#include "util/text.h"
#include "util/units.h"

namespace perftest {
namespace {

constexpr Tools raw_tools{[](Test test) { return test.raw; }, "the raw Ethernet tools"};
constexpr Tools framing{[](Test test) { return test.moves_frames(); },
                        "the raw Ethernet tools that send frames"};
constexpr Tools raw_bandwidth{[](Test test) { return test.raw && !test.is_latency(); },
                              "raw_ethernet_bw"};
constexpr Tools bursts{[](Test test) { return test.metric == Metric::burst_latency; },
                       "raw_ethernet_burst_lat"};
constexpr Tools paced{[](Test test) { return test.raw && test.streams(); },
                      "raw_ethernet_bw and raw_ethernet_burst_lat"};

constexpr Range ports{0, 65535};
constexpr Range counts{1, 65535};

Value role(Side side) {
  return {.store = [=](Options& options, std::string_view) { options.role = side; },
          .show =
              [=](const Options& options) {
                return options.role == side ? std::optional<std::string>("") : std::nullopt;
              }};
}

Value mac(std::optional<Mac> RawOptions::* member) {
  return parsed(member, "mac", "not a MAC address, such as 02:00:5e:00:53:01", parse_mac,
                [](const Mac& value) { return show(value); });
}

Value address(std::optional<IpAddress> RawOptions::* member) {
  return parsed(member, "address", "not an IP address, such as 192.0.2.1 or 2001:db8::1", parse_ip,
                [](const IpAddress& value) { return show(value); });
}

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

Value flow_labels() {
  const auto read = [](std::string_view typed) {
    std::vector<std::uint32_t> labels;
    for (const std::string& part : split(typed, ','))
      labels.push_back(
          static_cast<std::uint32_t>(read_integer(part, {0, 0xfffff}, Quantity::count)));
    return std::optional(labels);
  };
  return parsed(&RawOptions::flow_labels, "n,...", "", read,
                [](const auto& labels) { return listed(labels, ","); });
}

}  // namespace

// clang-format off
OptionGroup address_options() {
  const auto row = [](std::string_view name, char letter, Value value, std::string_view help) {
    return Option{.name = name, .letter = letter, .value = std::move(value),
                  .tools = raw_tools, .elsewhere = Elsewhere::noted, .help = help};
  };
  return {"Role and addresses", {
    row("server", 'Z', role(Side::server), "Receive, or answer"),
    row("client", 'P', role(Side::client), "Send first"),
    row("local_mac", 0, mac(&Options::local_mac), "This side's MAC (default: the port's)"),
    row("remote_mac", 0, mac(&Options::remote_mac), "The other side's MAC, or the router's"),
    row("local_ip", 0, address(&Options::local_ip), "This side's IP address"),
    row("remote_ip", 0, address(&Options::remote_ip), "The other side's IP address"),
    row("local_port", 0, integer(&Options::local_port, ports), "This side's first port"),
    row("remote_port", 0, integer(&Options::remote_port, ports), "The other side's first port"),
    row("source_mac", 'B', mac(&Options::source_mac), "In the older spelling: this side's MAC"),
    row("dest_mac", 'E', mac(&Options::dest_mac), "The other side's MAC"),
    row("source_ip", 'j', address(&Options::source_ip), "The client's IP address, on both sides"),
    row("dest_ip", 'J', address(&Options::dest_ip), "The server's IP address, on both sides"),
    row("source_port", 'k', integer(&Options::source_port, ports), "The client's first port, on both sides"),
    row("dest_port", 'K', integer(&Options::dest_port, ports), "The server's first port, on both sides"),
  }};
}

OptionGroup frame_options() {
  return {"Headers", {
    {.name = "tcp", .value = flag(&Options::tcp), .tools = raw_tools, .elsewhere = Elsewhere::noted,
     .help = "TCP segments instead of UDP. No connection is made"},
    {.name = "raw_ipv6", .value = flag(&Options::ipv6), .tools = raw_tools, .elsewhere = Elsewhere::noted,
     .help = "IPv6 instead of IPv4. An IPv6 address implies it"},
    {.name = "ethertype", .letter = 'Y', .value = ethertype(), .tools = raw_tools, .elsewhere = Elsewhere::noted,
     .help = "EtherType to send and to match (default: by the headers)"},
    {.name = "tos", .letter = 'T', .value = integer(&Options::tos, {0, 255}), .level = Level::real_kernel,
     .help = "With -R, the type of service. The client's counts",
     .raw_help = "IPv4 TOS or IPv6 traffic class. The server's rules match it"},
    {.name = "hop_limit", .letter = 'L', .value = integer(&Options::hop_limit, {0, 255}), .tools = raw_tools, .elsewhere = Elsewhere::accepted,
     .help = "IPv4 TTL or IPv6 hop limit (default 64)"},
    {.name = "flow_label", .value = flow_labels(), .level = Level::real_kernel,
     .help = "Flow labels of the global route header, dealt to the queue pairs in turn",
     .raw_help = "IPv6 flow label. The server's rules match it"},
    {.name = "vlan_en", .value = flag(&Options::vlan), .tools = framing, .elsewhere = Elsewhere::noted,
     .help = "Add an 802.1Q tag"},
    {.name = "vlan_pcp", .value = integer(&Options::vlan_priority, {0, Vlan::every_priority}),
     .tools = framing, .elsewhere = Elsewhere::noted,
     .help = "Add a tag with this priority (default 1); 8 takes each in turn"},
    {.name = "vlan-id", .value = integer(&Options::vlan_id, {0, 4094}), .tools = framing,
     .help = "Add a tag with this VLAN id (default 1)"},
    {.name = "disable_fcs", .value = flag(&Options::no_fcs), .tools = framing, .elsewhere = Elsewhere::accepted,
     .level = Level::stand_in,
     .help = "Keep the frame check sequence out of the receive buffer"},
  }};
}

OptionGroup flow_options() {
  return {"Flows and steering", {
    {.name = "flows", .value = integer(&Options::flows, counts), .tools = framing, .elsewhere = Elsewhere::noted,
     .help = "Take turns on this many flows; flow i adds i to both ports (default 1)"},
    {.name = "flows_burst", .value = integer(&Options::flows_burst, counts),
     .tools = raw_bandwidth, .elsewhere = Elsewhere::noted,
     .help = "Consecutive frames on each flow (default 1)"},
    {.name = "reply_every", .value = integer(&Options::reply_every, counts),
     .tools = bursts, .elsewhere = Elsewhere::noted,
     .help = "Answer and time one frame in this many (default 1)"},
    {.name = "promiscuous", .value = flag(&Options::promiscuous), .tools = framing, .elsewhere = Elsewhere::noted,
     .help = "Also receive frames that no rule claims"},
    {.name = "sniffer", .value = flag(&Options::sniffer), .tools = raw_bandwidth,
     .help = "Also receive a copy of all that arrives on the port"},
    {.name = "raw_mcast", .value = flag(&Options::multicast), .tools = raw_bandwidth,
     .help = "Send to, or join, the IPv4 multicast group that is the server's address"},
    {.name = "mac_fwd", .letter = 'v', .value = flag(&Options::forwards), .tools = raw_bandwidth,
     .help = "Send each frame back, swapping its MACs, and its addresses and ports if those are given"},
  }};
}

OptionGroup rate_options() {
  return {"Rate", {
    {.name = "rate_limit", .value = real(&Options::rate_limit, "rate", 1e-12, "not a number above 0; --rate_units gives its unit"),
     .tools = tools::streams, .help = "Send at this rate"},
    {.name = "rate_units", .value = choice(&Options::rate_unit, rate_unit_names),
     .tools = tools::streams, .elsewhere = Elsewhere::noted,
     .help = "MiB/s, Gbit/s or messages per second (default g)"},
    {.name = "rate_limit_type", .value = choice(&Options::limiter, limiter_names), .tools = tools::streams,
     .help = "HW is InfiniBand's static rate, and SW times bursts (default: HW where it serves)",
     .raw_help = "SW times bursts (default), and PP is an adapter's packet pacing. Ethernet has no HW"},
    {.name = "burst_size", .value = integer(&Options::burst_size, {0, std::numeric_limits<std::int32_t>::max()}),
     .tools = tools::streams,
     .help = "Messages that are sent back to back (default: --tx-depth, but for bandwidth at most a millisecond's)"},
    {.name = "typical_pkt_size", .value = integer(&Options::typical_bytes, {0, 65535}, Quantity::bytes),
     .tools = paced, .level = Level::stand_in, .help = "A hint for packet pacing (default: the adapter's)"},
  }};
}
// clang-format on

}  // namespace perftest
