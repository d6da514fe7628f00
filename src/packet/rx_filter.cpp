#include "packet/rx_filter.h"

#include <algorithm>
#include <cstddef>

namespace perftest {
namespace {

// Recognises frames that a kernel or a switch sends by itself, some of which are 64 bytes long.
bool is_chatter(ConstBytes frame, const ParsedFrame& layers, const Headers& own) {
  constexpr std::uint16_t arp_type = 0x0806;
  constexpr unsigned reset = 0x04;
  if (layers.type == arp_type) return own.ethertype != arp_type;
  if (layers.protocol == Protocol::tcp)
    return frame.size() > layers.transport_at + 13 &&
           (frame[layers.transport_at + 13] & reset) != 0;
  constexpr std::uint8_t icmp = 1;
  constexpr std::uint8_t icmp_v6 = 58;
  if (layers.network == Network::ipv4) return frame[layers.network_at + 9] == icmp;
  return layers.network == Network::ipv6 && frame[layers.network_at + 6] == icmp_v6;
}

bool is_same_kind(const ParsedFrame& layers, std::uint32_t size, const Headers& own) {
  // With no IP header the type is a length, where the frame is short enough for one.
  if (!own.shows_network())
    return own.ethertype || layers.type <= longest_length || size > standard_frame_bytes;
  return layers.network == own.network && layers.protocol == own.protocol;
}

FrameClass class_of(std::uint32_t size, const ParsedFrame& layers, const RxFilter& expected) {
  // A switch may have added or removed a VLAN tag, and then padded the frame.
  const std::uint32_t retagged = size + expected.own.network_at() - layers.network_at;
  const auto fits = [&](std::uint32_t bytes) {
    return bytes >= expected.smallest_size && bytes <= expected.largest_size;
  };
  const auto as_sent = static_cast<std::uint32_t>(std::int64_t{size} - expected.retagging_bytes);
  if (fits(size) || fits(retagged) || fits(as_sent)) return FrameClass::ours;
  return size < expected.smallest_size ? FrameClass::too_short : FrameClass::oversized;
}

}  // namespace

ClassifiedFrame classify(ConstBytes frame, std::uint32_t size, const RxFilter& expected) {
  if (frame.size() < ethernet_header_bytes) return {.frame_class = FrameClass::too_short};
  const Headers& own = expected.own;
  const ParsedFrame layers = parse_frame(frame);
  ClassifiedFrame found{.frame_class = class_of(size, layers, expected)};

  // A custom EtherType hides the headers, so assume that they are laid out like ours.
  const bool is_masked = own.network != Network::none && !own.shows_network();
  const std::size_t shift = std::size_t{layers.network_at} - own.network_at();
  const std::size_t payload_at = is_masked ? own.payload_at() + shift : layers.payload_at;
  const std::size_t transport_at = is_masked ? own.transport_at() + shift : layers.transport_at;
  found.transport_at = static_cast<std::uint32_t>(transport_at);
  found.payload_at = static_cast<std::uint32_t>(payload_at);
  found.tag = read_tag(frame.subspan(std::min(payload_at, frame.size())));
  if (layers.network == Network::ipv4) found.ipv4_at = layers.network_at;
  // A first fragment has the tag, and may have a size that a mix allows.
  found.is_fragment = layers.is_fragment && found.tag;
  if (found.is_fragment) found.frame_class = FrameClass::too_short;

  bool is_on_a_flow = !own.has_ports();
  if (own.has_ports() &&
      (is_masked ? frame.size() >= payload_at : layers.protocol == own.protocol)) {
    const std::uint32_t port = read16(frame, transport_at + 2);
    const std::uint32_t flow = port - own.source.port;
    is_on_a_flow = flow < expected.flows;
    if (is_on_a_flow) found.flow = flow;
    found.is_of_other_thread = !is_on_a_flow && expected.test_ports.contains(port);
  }

  if (found.tag && is_on_a_flow && has_pattern(frame.subspan(payload_at)))
    found.pattern_at = static_cast<std::uint32_t>(payload_at) + Tag::bytes;

  if (expected.anybodys) {
    if (!is_on_a_flow) found.tag.reset();
  } else if (!is_on_a_flow ||
             (!found.tag && (is_chatter(frame, layers, own) ||
                             (expected.same_kind_only && !is_same_kind(layers, size, own))))) {
    return {.frame_class = FrameClass::foreign,
            .transport_at = found.transport_at,
            .is_of_other_thread = found.is_of_other_thread};
  }
  return found;
}

}  // namespace perftest
