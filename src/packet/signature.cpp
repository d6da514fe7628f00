#include "packet/signature.h"

#include "packet/bytes.h"
#include "packet/framer.h"
#include "packet/tag.h"

namespace perftest {

FrameSignature signature_of(const Headers& own, std::uint32_t flows, FrameMark mark) {
  using Layer = FieldTest::Layer;
  FrameSignature signature{.ports = {own.source.port, flows}};
  const auto within = [&](std::uint32_t offset, std::uint32_t bytes, std::uint32_t least,
                          std::uint32_t most) {
    signature.tests.push_back({Layer::network, offset, bytes, least, most});
  };
  const auto equal = [&](Layer layer, std::uint32_t offset, ConstBytes bytes) {
    for (std::uint32_t at = 0; at < bytes.size(); at += 4) {
      const std::uint32_t width = bytes.size() - at >= 4 ? 4 : 2;
      const std::uint32_t value = width == 4 ? read32(bytes, at) : read16(bytes, at);
      signature.tests.push_back({layer, offset + at, width, value, value});
    }
  };

  const Network network = own.network;
  // The ports come first, since they rule out most other frames.
  if (own.has_ports()) {
    const std::uint32_t peer_port = own.destination.port;
    signature.port_at = header_bytes(network) + 2;
    within(*signature.port_at, 2, signature.ports.first, signature.ports.last());
    within(header_bytes(network), 2, peer_port, peer_port + flows - 1);
    const auto protocol = static_cast<std::uint32_t>(own.protocol);
    within(network == Network::ipv6 ? 6 : 9, 1, protocol, protocol);
  }
  // Our frames have no IPv4 options.
  if (network == Network::ipv4) within(0, 1, 0x45, 0x45);
  if (network == Network::ipv6) within(0, 1, 0x60, 0x6f);
  std::uint32_t address_at = source_address_at(network);
  for (const auto& address : {own.destination.address, own.source.address}) {
    if (address)
      equal(Layer::network, address_at, ConstBytes(address->bytes).first(address_bytes(network)));
    address_at += address_bytes(network);
  }
  equal(Layer::link, 0, own.source.mac.bytes);

  if (mark == FrameMark::tcp_header) {
    const std::uint32_t flags_and_window = std::uint32_t{tcp_length_and_flags} << 16U | tcp_window;
    within(header_bytes(network) + 8, 4, tcp_acknowledgement, tcp_acknowledgement);
    within(header_bytes(network) + 12, 4, flags_and_window, flags_and_window);
  }
  if (mark == FrameMark::tag) {
    const std::uint32_t tag_at = own.payload_at() - own.network_at();
    within(tag_at, 2, Tag::magic >> 8U, (Tag::magic | Tag::pattern_mark) >> 8U);
    within(tag_at + 2, 1, Tag::magic & 0xffU, Tag::magic & 0xffU);
  }
  return signature;
}

}  // namespace perftest
