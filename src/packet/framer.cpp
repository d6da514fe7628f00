#include "packet/framer.h"

#include <netinet/in.h>

#include <array>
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

void Framer::use_sizes(const std::vector<std::uint32_t>& sizes) {
  sizes_ = sizes;
  payload_bytes_ = sizes.front() - std::min(sizes.front(), fcs_bytes + headers_.payload_at());
  uses_patterns_ = uses_patterns_ && carries_tags();
  rebuild();
}

void Framer::use_patterns() {
  uses_patterns_ = carries_tags();
  rebuild();
}

void Framer::address_to(const Mac& mac) {
  headers_.destination.mac = mac;
  rebuild();
}

void Framer::rebuild() {
  blanks_.clear();
  for (const std::uint32_t size : sizes_) blanks_.push_back(build(size));
}

std::uint32_t Framer::tag_room() const {
  if (carries_send_times()) return Tag::bytes_with_send_time;
  return carries_tags() ? Tag::bytes : 0;
}

Framer::Blank Framer::build(std::uint32_t size) const {
  Blank blank{.frame = std::vector<std::uint8_t>(size - fcs_bytes)};
  const Bytes frame(blank.frame);
  // No link can compress these bytes, and they are the same in every run and at every size.
  std::minstd_rand noise;  // NOLINT(bugprone-random-generator-seed)
  // A `RunWriter` writes zeros where only part of a send time would fit.
  const std::size_t noise_at =
      headers_.payload_at() + (carries_tags() ? Tag::bytes_with_send_time : 0);
  for (std::uint8_t& byte :
       frame.subspan(uses_patterns_ ? frame.size() : std::min(noise_at, frame.size())))
    byte = static_cast<std::uint8_t>(noise() >> 8U);

  std::ranges::copy(headers_.destination.mac.bytes, frame.begin());
  std::ranges::copy(headers_.source.mac.bytes, &frame[sizeof(Mac)]);
  if (const auto& vlan = headers_.vlan) {
    write16(frame, type_at, vlan_type);
    write16(frame, type_at + 2, unsigned{vlan->priority} << 13U | vlan->id);
  }
  write16(frame, headers_.network_at() - 2, type(blank.bytes()));
  if (headers_.network != Network::none) build_network(frame);
  if (headers_.has_ports()) build_transport(blank);
  return blank;
}

std::uint16_t Framer::type(std::uint32_t bytes) const {
  if (headers_.ethertype) return *headers_.ethertype;
  if (headers_.network != Network::none) return headers_.network_type();
  const std::uint32_t length = bytes - headers_.network_at();
  return length <= longest_length ? static_cast<std::uint16_t>(length) : experimental_type;
}

void Framer::build_network(Bytes frame) const {
  const Network network = headers_.network;
  const Bytes packet = frame.subspan(headers_.network_at());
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

void Framer::build_transport(Blank& blank) const {
  const Bytes segment = Bytes(blank.frame).subspan(headers_.transport_at());
  if (headers_.protocol == Protocol::udp) {
    write16(segment, 4, segment.size());
  } else {
    write32(segment, 8, tcp_acknowledgement);
    write16(segment, 12, tcp_length_and_flags);
    write16(segment, 14, tcp_window);
  }

  // The IPv4 and IPv6 pseudo-headers sum the same fields: addresses, protocol and length.
  const Network network = headers_.network;
  blank.sum.add(ConstBytes(blank.frame)
                    .subspan(headers_.network_at() + source_address_at(network),
                             std::size_t{2} * address_bytes(network)));
  blank.sum.add(static_cast<std::uint32_t>(headers_.protocol));
  blank.sum.add(static_cast<std::uint32_t>(segment.size()));
  blank.sum.add(segment);
}

void Framer::write_headers(Bytes slot, std::uint32_t flow, const std::optional<Tag>& tag) {
  const Blank* blank = &blanks_.back();
  if (blanks_.size() > 1) [[unlikely]] {
    blank = &*std::ranges::find(blanks_, slot.size(), &Blank::bytes);
    std::copy_n(blank->frame.begin(), headers_.payload_at(), slot.begin());
  }
  if (const auto& vlan = headers_.vlan; vlan && vlan->priority == Vlan::every_priority)
    write16(slot, type_at + 2, (++written_ % 8) << 13U | vlan->id);

  Checksum sum = blank->sum;
  if (carries_tags()) {
    std::array<std::uint8_t, Tag::bytes_with_send_time> room{};
    if (tag) write_tag(room, *tag, uses_patterns_);
    std::copy_n(room.begin(), tag_room(), &slot[headers_.payload_at()]);
    sum.add(room);
  }
  if (!headers_.has_ports()) return;
  if (uses_patterns_) sum.add(after_tag(slot));

  const Bytes segment = slot.subspan(headers_.transport_at());
  const std::uint32_t ports = first_ports() + (flow * 0x10001U);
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
  sequence += blank->bytes() - headers_.payload_at();
}

RunWriter Framer::run_writer(const Tag& tag) {
  RunWriter writer{.protocol = headers_.protocol,
                   .has_tags = carries_tags(),
                   .transport_at = headers_.transport_at(),
                   .payload_bytes = payload_bytes_,
                   .first_ports = first_ports(),
                   .tcp_sequences = tcp_sequences_.data(),
                   .send_time = tag.send_time_ns.value_or(0)};
  Checksum sum = blanks_.front().sum;
  if (writer.has_tags) {
    std::array<std::uint8_t, Tag::bytes_with_send_time> room{};
    write_tag(room, tag);
    std::copy_n(room.begin(), writer.tag_start.size(), writer.tag_start.begin());
    sum.add(writer.tag_start);
    sum.add(writer.send_time);
  }
  writer.sum = sum.unfolded();
  return writer;
}

}  // namespace perftest
