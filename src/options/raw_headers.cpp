#include "options/raw_headers.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <optional>

#include "util/error.h"

namespace perftest {
namespace {

constexpr std::uint32_t port_count = 65536;

struct Typed {
  std::optional<Mac> mac;
  std::optional<IpAddress> address;
  std::optional<std::uint16_t> port;

  [[nodiscard]] bool any() const { return mac || address || port; }
  [[nodiscard]] L4Address l4_address() const {
    return {.mac = mac.value_or(Mac{}), .address = address, .port = port.value_or(0)};
  }
};

struct Ends {
  Typed client;
  Typed server;

  [[nodiscard]] Typed& of(Side side) { return side == Side::client ? client : server; }
};

Ends typed_ends(const Options& options) {
  const Side typist = options.side();
  Ends older{.client = {.address = options.source_ip, .port = options.source_port},
             .server = {.address = options.dest_ip, .port = options.dest_port}};
  older.of(typist).mac = options.source_mac;
  older.of(other(typist)).mac = options.dest_mac;

  Ends newer;
  newer.of(typist) = {options.local_mac, options.local_ip, options.local_port};
  newer.of(other(typist)) = {options.remote_mac, options.remote_ip, options.remote_port};

  const bool is_newer = newer.client.any() || newer.server.any();
  refuse_if(is_newer && (older.client.any() || older.server.any()),
            "the two spellings of the addresses are mixed",
            "use --local_* and --remote_*, or --source_* and --dest_* (-B -E -j -J -k -K)");
  return is_newer ? newer : older;
}

bool wants_ipv6(const Options& options, const Ends& ends) {
  bool ipv6 = options.ipv6;
  for (const Typed* end : {&ends.client, &ends.server})
    ipv6 = ipv6 || (end->address && end->address->is_v6);
  for (const Typed* end : {&ends.client, &ends.server})
    if (ipv6 && end->address && !end->address->is_v6)
      throw Error(show(*end->address) + " is an IPv4 address",
                  options.ipv6 ? "--raw_ipv6 needs IPv6 addresses" : "the other one is IPv6");
  return ipv6;
}

// The invented addresses are reserved for documentation, and the ports are not well-known ones.
void invent(Ends& ends, const Options& options, bool ipv6) {
  const auto fill = [&](Typed& end, std::uint8_t host, const char* address, std::uint32_t port) {
    if (!end.mac) end.mac = Mac{{0x02, 0, 0, 0, 0, host}};
    if (options.ethertype && !options.tcp && options.port_count() == 1 && !options.multicast &&
        !ends.client.port && !ends.server.port)
      return;
    if (!end.address) end.address = parse_ip(address);
    if (!end.port)
      end.port = static_cast<std::uint16_t>(std::min(port, port_count - options.port_count()));
  };
  const char* server_v4 = options.multicast ? "239.0.0.1" : "192.0.2.2";
  fill(ends.client, 1, ipv6 ? "2001:db8::1" : "192.0.2.1", 50000);
  fill(ends.server, 2, ipv6 ? "2001:db8::2" : server_v4, 60000);
}

// Until the path is settled, zeros stand for what it will give.
void take_from_path(Ends& ends, const Options& options, bool ipv6) {
  const FramePath path = options.frame_path.value_or(
      FramePath{.own = {.address = {.is_v6 = ipv6}}, .peer = {.address = {.is_v6 = ipv6}}});
  const auto fill = [](Typed& end, const Mac& mac, const FrameEnd& settled) {
    end = {end.mac.value_or(mac), end.address.value_or(settled.address),
           end.port.value_or(settled.port)};
  };
  fill(ends.of(options.side()), path.own.mac, path.own);
  fill(ends.of(other(options.side())), path.next_hop, path.peer);
}

void add_vlan(const Options& options, Headers& headers, std::vector<std::string>& changes) {
  const auto of_path = options.frame_path ? options.frame_path->own.vlan_id : std::nullopt;
  if (!options.has_vlan_option() && !of_path) return;
  // The kernel gives a VLAN interface's own frames priority 0.
  headers.vlan = {.id = of_path.value_or(options.vlan_id.value_or(Vlan{}.id)),
                  .priority = options.vlan_priority.value_or(of_path ? 0 : Vlan{}.priority)};
  if (options.vlan_id && options.vlan_id != headers.vlan->id)
    changes.push_back(fmt::format("--vlan-id {} becomes {} on this side, that of its interface",
                                  *options.vlan_id, headers.vlan->id));
}

void check_ports(const Options& options, const Ends& ends) {
  const bool has_ports = ends.client.port.has_value();
  const char* both = "give both sides' IP addresses and ports";
  refuse_if(has_ports != ends.server.port.has_value(), "only one side's port is given", both);
  refuse_if(has_ports && !(ends.client.address && ends.server.address),
            "ports need both IP addresses", both);
  refuse_if(options.tcp && !has_ports, "--tcp needs ports", both);
  const std::uint32_t flows = options.port_count();
  refuse_if(flows > 1 && !has_ports, "--flows needs ports, as do --threads and --background", both);
  const std::uint32_t port = std::max(ends.client.port.value_or(0), ends.server.port.value_or(0));
  if (port + flows > port_count)
    throw Error(fmt::format("--flows of {} from port {} would pass 65535", flows, port), {},
                fmt::format("start at port {} or below", port_count - flows));
}

void address_group(Ends& ends) {
  refuse_if(!ends.server.address || !ends.server.address->is_ipv4_multicast(),
            "--raw_mcast needs an IPv4 multicast group as the server's address",
            "give one such as 239.0.0.1 with --dest_ip (-J)");
  ends.server.mac = group_mac(*ends.server.address);
  if (ends.client.port) ends.client.port = 0;
}

void check_macs(const Options& options, Side side, Ends& ends, const Capabilities& capabilities) {
  std::optional<Mac>& own = ends.of(side).mac;
  if (!own) own = capabilities.mac;
  if (!own)
    throw Error("the MAC of " + capabilities.device + " cannot be found",
                "the port has no interface here", "give it with --local_mac or -B");
  const bool speaks_first = side == Side::client && !options.forwards;
  refuse_if(!ends.of(other(side)).mac && (speaks_first || options.test.is_ping_pong()),
            "the other side's MAC is not given",
            "give it with --remote_mac or -E, or leave out the role and name the server's host");
}

void note_unused(const Options& options, const Headers& headers,
                 std::vector<std::string>& changes) {
  const auto note = [&](bool unused, const char* option, const char* missing) {
    if (unused)
      changes.push_back(fmt::format("{} has no effect without {} addresses", option, missing));
  };
  const bool bare = headers.network == Network::none;
  note(bare && options.ipv6, "--raw_ipv6", "IP");
  note(bare && options.tos, "--tos", "IP");
  note(bare && options.hop_limit, "--hop_limit", "IP");
  note(headers.network != Network::ipv6 && options.flow_labels, "--flow_label", "IPv6");
  if (options.flow_labels && options.flow_labels->size() > 1)
    changes.emplace_back("only the first --flow_label is used");
}

}  // namespace

Headers plan_headers(const Options& options, Side side, const Capabilities& capabilities,
                     std::vector<std::string>& changes) {
  Ends ends = typed_ends(options);
  const bool ipv6 =
      wants_ipv6(options, ends) || (options.frame_path && options.frame_path->own.address.is_v6);
  if (options.finds_frame_path()) take_from_path(ends, options, ipv6);
  if (options.loopback) invent(ends, options, ipv6);
  check_ports(options, ends);
  if (options.multicast) address_group(ends);
  check_macs(options, side, ends, capabilities);

  Headers headers{.source = ends.of(side).l4_address(),
                  .destination = ends.of(other(side)).l4_address(),
                  .ethertype = options.ethertype,
                  .tos = options.tos};
  if (options.flow_labels) headers.flow_label = options.flow_labels->front();
  if (ends.client.address || ends.server.address)
    headers.network = ipv6 ? Network::ipv6 : Network::ipv4;
  if (ends.client.port) headers.protocol = options.tcp ? Protocol::tcp : Protocol::udp;
  headers.hop_limit = options.hop_limit.value_or(headers.hop_limit);
  add_vlan(options, headers, changes);
  note_unused(options, headers, changes);
  return headers;
}

Headers headers_of_background(const Options& options, const RawPlan& measured) {
  Headers headers = measured.headers;
  for (L4Address* end : {&headers.source, &headers.destination})
    end->port = static_cast<std::uint16_t>(end->port + measured.flow_schedule.flows);
  if (options.background_traffic_class) headers.tos = options.background_traffic_class;
  if (headers.vlan)
    headers.vlan->priority = options.background_vlan_priority.value_or(headers.vlan->priority);
  return headers;
}

}  // namespace perftest
