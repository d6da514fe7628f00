#include "packet/framer.h"

#include <netinet/in.h>

#include <cstddef>
#include <random>

namespace perftest {
namespace {

// IEEE 802 reserves this EtherType for local experiments.
constexpr std::uint16_t experimental_type = 0x88b5;

}  // namespace

Framer::Framer(const Headers& headers, std::uint32_t size, std::uint32_t flows)
    : headers_(headers), tcp_sequences_(headers.protocol == Protocol::tcp ? flows : 0, 1) {
  resize(size);
}

void Framer::use_patterns() {
  if (uses_patterns_ || !carries_tags()) return;
  uses_patterns_ = true;
  resize(bytes() + fcs_bytes);
}

void Framer::resize(std::uint32_t size) {
  const Headers& headers = headers_;
  blank_.assign(size - fcs_bytes, 0);
  blank_sum_ = {};
  uses_patterns_ = uses_patterns_ && carries_tags();
  // No link can compress these bytes, and they are the same in every run.
  std::minstd_rand noise;  // NOLINT(bugprone-random-generator-seed)
  const std::size_t noise_at = headers.payload_at() + (carries_tags() ? Tag::bytes : 0);
  for (std::uint8_t& byte : Bytes(blank_).subspan(uses_patterns_ ? blank_.size() : noise_at))
    byte = static_cast<std::uint8_t>(noise() >> 8U);

  std::ranges::copy(headers.source.mac.bytes, &blank_[sizeof(Mac)]);
  if (headers.vlan) write16(blank_, type_at, vlan_type);
  write16(blank_, headers.network_at() - 2, type());
  if (headers.network != Network::none) build_network();
  if (headers.has_ports()) build_transport();
}

std::uint16_t Framer::type() const {
  if (headers_.ethertype) return *headers_.ethertype;
  if (headers_.network != Network::none) return headers_.network_type();
  const std::uint32_t length = bytes() - headers_.network_at();
  return length <= longest_length ? static_cast<std::uint16_t>(length) : experimental_type;
}

void Framer::build_network() {
  const Network network = headers_.network;
  const Bytes packet = Bytes(blank_).subspan(headers_.network_at());
  std::size_t at = source_address_at(network);
  for (const L4Address* l4_address : {&headers_.source, &headers_.destination}) {
    if (l4_address->address)
      std::copy_n(l4_address->address->bytes.begin(), address_bytes(network), &packet[at]);
    at += address_bytes(network);
  }

  const std::uint32_t tos = headers_.tos.value_or(0);
  const auto protocol = static_cast<std::uint8_t>(headers_.protocol);
  if (network == Network::ipv6) {
    write32(packet, 0, 6U << 28U | tos << 20U | headers_.flow_label.value_or(0));
    write16(packet, 4, packet.size() - header_bytes(network));
    packet[6] = headers_.has_ports() ? protocol : std::uint8_t{IPPROTO_NONE};
    packet[7] = headers_.hop_limit;
    return;
  }
  write16(packet, 0, 0x4500U | tos);
  write16(packet, 2, packet.size());
  packet[8] = headers_.hop_limit;
  packet[9] = protocol;
  Checksum sum;
  sum.add(packet.first(header_bytes(network)));
  write16(packet, 10, sum.value());
}

void Framer::build_transport() {
  const Bytes segment = Bytes(blank_).subspan(headers_.transport_at());
  if (headers_.protocol == Protocol::udp) {
    write16(segment, 4, segment.size());
  } else {
    constexpr std::uint16_t five_words_push_ack = 0x5018;
    write32(segment, 8, 1);
    write16(segment, 12, five_words_push_ack);
    write16(segment, 14, tcp_window);
  }

  // The IPv4 and IPv6 pseudo-headers sum the same fields: addresses, protocol and length.
  const Network network = headers_.network;
  blank_sum_.add(ConstBytes(blank_).subspan(headers_.network_at() + source_address_at(network),
                                            std::size_t{2} * address_bytes(network)));
  blank_sum_.add(static_cast<std::uint32_t>(headers_.protocol));
  blank_sum_.add(static_cast<std::uint32_t>(segment.size()));
  blank_sum_.add(segment);
}

void Framer::write_headers(Bytes slot, std::uint32_t flow, const std::optional<Tag>& tag) {
  std::ranges::copy(headers_.destination.mac.bytes, slot.begin());
  if (const auto& vlan = headers_.vlan) {
    const unsigned priority =
        vlan->priority == Vlan::every_priority ? ++written_ % 8 : vlan->priority;
    write16(slot, type_at + 2, priority << 13U | vlan->id);
  }

  Checksum sum = blank_sum_;
  if (carries_tags()) {
    const Bytes room = slot.subspan(headers_.payload_at(), Tag::bytes);
    if (tag)
      write_tag(room, *tag, uses_patterns_);
    else
      std::ranges::fill(room, 0);
    sum.add(room);
  }
  if (!headers_.has_ports()) return;
  if (uses_patterns_) sum.add(after_tag(slot));

  const Bytes segment = slot.subspan(headers_.transport_at());
  const std::uint32_t ports =
      (headers_.source.port + flow) << 16U | (headers_.destination.port + flow);
  write32(segment, 0, ports);
  sum.add(ports);
  if (headers_.protocol == Protocol::udp) {
    // Zero would say that there is no checksum.
    const std::uint16_t value = sum.value();
    write16(segment, 6, value == 0 ? 0xffff : value);
    return;
  }
  std::uint32_t& sequence = tcp_sequences_[flow];
  write32(segment, 4, sequence);
  sum.add(sequence);
  write16(segment, 16, sum.value());
  sequence += bytes() - headers_.payload_at();
}

}  // namespace perftest
