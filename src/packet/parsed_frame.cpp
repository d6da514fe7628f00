#include "packet/parsed_frame.h"

#include <algorithm>
#include <cstddef>

namespace perftest {
namespace {

void parse_transport(ConstBytes frame, std::uint8_t number, ParsedFrame& layers) {
  const auto protocol = static_cast<Protocol>(number);
  if (protocol != Protocol::udp && protocol != Protocol::tcp) return;
  // Only the ports are required, since upstream perftest truncates 64-byte IPv6 frames' headers.
  if (frame.size() < layers.transport_at + 4) return;
  layers.protocol = protocol;
  std::uint32_t length = header_bytes(protocol);
  if (protocol == Protocol::tcp && frame.size() >= layers.transport_at + length)
    length = std::max(length, 4 * (std::uint32_t{frame[layers.transport_at + 12]} >> 4U));
  layers.payload_at = layers.transport_at + length;
}

void swap_neighbours(Bytes frame, std::size_t at, std::size_t length) {
  std::ranges::swap_ranges(frame.subspan(at, length), frame.subspan(at + length, length));
}

}  // namespace

ParsedFrame parse_frame(ConstBytes frame) {
  ParsedFrame layers{.type = read16(frame, type_at), .network_at = ethernet_header_bytes};
  while ((layers.type == vlan_type || layers.type == service_vlan_type) &&
         frame.size() >= layers.network_at + vlan_bytes) {
    layers.network_at += vlan_bytes;
    layers.type = read16(frame, layers.network_at - 2);
  }
  layers.transport_at = layers.payload_at = layers.network_at;

  const ConstBytes packet = frame.subspan(layers.network_at);
  if (layers.type == ipv4_type && packet.size() >= header_bytes(Network::ipv4) &&
      packet[0] >= 0x45 && packet[0] <= 0x4f) {
    layers.network = Network::ipv4;
    layers.transport_at = layers.payload_at = layers.network_at + (4 * (packet[0] & 0xfU));
    layers.is_fragment = (read16(packet, fragment_field_at) & fragment_bits) != 0;
    const bool is_later_fragment = (read16(packet, fragment_field_at) & 0x1fffU) != 0;
    if (!is_later_fragment) parse_transport(frame, packet[9], layers);
  } else if (layers.type == ipv6_type && packet.size() >= header_bytes(Network::ipv6) &&
             packet[0] >> 4U == 6) {
    layers.network = Network::ipv6;
    layers.transport_at = layers.payload_at = layers.network_at + header_bytes(Network::ipv6);
    parse_transport(frame, packet[6], layers);
  }
  layers.payload_at = std::min(layers.payload_at, static_cast<std::uint32_t>(frame.size()));
  return layers;
}

void reflect(Bytes frame, Reflection depth) {
  swap_neighbours(frame, 0, sizeof(Mac));
  if (depth == Reflection::macs) return;
  const ParsedFrame layers = parse_frame(frame);
  if (layers.network != Network::none)
    swap_neighbours(frame, layers.network_at + source_address_at(layers.network),
                    address_bytes(layers.network));
  if (depth == Reflection::ports && layers.protocol != Protocol::none)
    swap_neighbours(frame, layers.transport_at, 2);
}

}  // namespace perftest
