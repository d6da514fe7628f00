#include "output/table/frame_boxes.h"

#include <fmt/format.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "packet/framer.h"
#include "packet/rule.h"

namespace perftest {
namespace {

std::string rule_lines(const Headers& own) {
  std::string text = fmt::format("MAC attached  : {}\n", show(own.source.mac));
  if (own.source.address && own.destination.address)
    text += fmt::format("spec_info - dst_ip   : {}\nspec_info - src_ip   : {}\n",
                        show(*own.source.address), show(*own.destination.address));
  if (own.has_ports())
    text += fmt::format("spec_info - dst_port : {}\nspec_info - src_port : {}\n", own.source.port,
                        own.destination.port);
  return text;
}

std::string group_line(const Mac& group) {
  std::string text = " MGID";
  std::string_view before = ": ";
  for (const unsigned byte : group_gid(group).raw)
    text += fmt::format("{}{:02x}", std::exchange(before, ":"), byte);
  return text + '\n';
}

std::string ethernet_box(const Headers& headers, ConstBytes frame) {
  const std::uint16_t type = read16(frame, headers.network_at() - 2);
  std::string_view name = type == ipv6_type ? "IPv6" : "DEFAULT";
  if (type == ipv4_type) name = headers.vlan ? "IP" : "IPv4";
  const std::size_t width = headers.vlan ? 74 : 60;
  return fmt::format(
      "**raw ethernet header{0}\n\n--{1}\n| Dest MAC         | Src MAC          |{2}|\n|{1}|\n| "
      "{3}| {4}|{5}|\n|{1}|\n\n",
      std::string(40, '*'), std::string(width, '-'),
      headers.vlan ? "    vlan tag    |   Packet Type     " : " Packet Type          ",
      show(headers.destination.mac), show(headers.source.mac),
      headers.vlan ? fmt::format("   {:#010x}   |{:<19}", read32(frame, type_at), name)
                   : fmt::format("{:<22}", name));
}

using Rows = std::initializer_list<std::pair<std::string_view, std::string>>;

std::string box(std::string_view title, Rows rows) {
  const std::string rule = '|' + std::string(title.size() - 2, '-') + "|\n";
  std::string text = std::string(title) + '\n' + rule;
  for (const auto& [label, value] : rows)
    text += fmt::format("|{:<10}|{:<{}}|\n", label, value, title.size() - 13);
  return text + rule;
}

std::string network_box(const Headers& headers, ConstBytes packet) {
  using std::to_string;
  const bool ipv6 = headers.network == Network::ipv6;
  std::string protocol = headers.protocol == Protocol::tcp ? "TCP" : "UDP";
  if (!headers.has_ports()) protocol = "EMPTY";
  const std::string source = show(headers.source.address.value_or(IpAddress{.is_v6 = ipv6}));
  const std::string destination =
      show(headers.destination.address.value_or(IpAddress{.is_v6 = ipv6}));
  if (ipv6)
    return box("***************IPv6 header*************", {{"Version", "6"},
                                                           {"Hop Limit", to_string(packet[7])},
                                                           {"protocol", protocol},
                                                           {"Source IP", source},
                                                           {"Dest IP", destination}}) +
           '\n';
  return box("**IP header**************", {{"Version", "4"},
                                           {"Ihl", "5"},
                                           {"TOS", to_string(packet[1])},
                                           {"TOT LEN", to_string(read16(packet, 2))},
                                           {"ID", to_string(read16(packet, 4))},
                                           {"Frag", to_string(read16(packet, 6))},
                                           {"TTL", to_string(packet[8])},
                                           {"protocol", protocol},
                                           {"Check sum", fmt::format("{:X}", read16(packet, 10))},
                                           {"Source IP", source},
                                           {"Dest IP", destination}}) +
         '\n';
}

std::string transport_box(Protocol protocol, ConstBytes segment) {
  const auto field = [&](std::size_t at) { return std::to_string(read16(segment, at)); };
  if (protocol == Protocol::tcp)
    return box(
        "**TCP header***********",
        {{"Src  Port", field(0)}, {"Dest Port", field(2)}, {"offset", "5"}, {"window", field(14)}});
  return box("**UDP header***********", {{"Src  Port", field(0)},
                                         {"Dest Port", field(2)},
                                         {"Len", field(4)},
                                         {"check sum", field(6)}});
}

}  // namespace

void write_boxes(const Plan& plan, const Sink& sink) {
  const RawPlan& raw = *plan.measured().raw;
  const Headers& headers = raw.headers;
  std::string text;
  if (plan.measured().role.receives) text += rule_lines(headers);
  if (plan.measured().role.receives && raw.multicast) text += group_line(headers.source.mac);
  if (plan.measured().role.sends && plan.measured().workload.test.moves_frames() && !raw.forwards) {
    Framer framer(headers, raw.size_bytes, raw.flow_schedule.flows);
    std::vector<std::uint8_t> frame(framer.bytes());
    framer.fill(frame);
    framer.write_headers(frame, 0, std::nullopt);
    // With one flow, upstream perftest shows its frame once for each queue pair.
    for (std::uint32_t left = raw.flow_schedule.flows > 1 ? 1 : plan.measured().workload.qps;
         left > 0; --left) {
      text += ethernet_box(headers, frame);
      if (headers.network != Network::none)
        text += network_box(headers, ConstBytes(frame).subspan(headers.network_at()));
      if (headers.has_ports())
        text += transport_box(headers.protocol, ConstBytes(frame).subspan(headers.transport_at()));
    }
  }
  if (raw.flow_schedule.flows > 1)
    text += fmt::format("That is the first of {} flows. Each of the others adds 1 to both ports.\n",
                        raw.flow_schedule.flows);
  sink(text);
}

}  // namespace perftest
