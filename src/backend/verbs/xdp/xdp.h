#pragma once

#include <boost/core/noncopyable.hpp>
#include <cstdint>
#include <memory>

#include "backend/verbs/devices/packet/link.h"

// What needs libbpf and libxdp. A build without them has not_built.cpp in its place.
namespace perftest::packet {

// The kernel puts 256 bytes before each frame, in a chunk of at most a page.
inline constexpr std::uint32_t largest_xdp_mtu_bytes =
    4096 - 256 - ethernet_header_bytes - vlan_bytes;

// Each queue has at least this many chunks to receive in, and as many to send from.
inline constexpr std::uint32_t fewest_xdp_chunks = 512;
// A driver with zero copy needs a chunk to hold the largest frame that the interface takes.
[[nodiscard]] constexpr std::uint32_t xdp_chunk_bytes(std::uint32_t mtu_bytes) {
  return mtu_bytes <= longest_length ? 2048 : 4096;
}

// Knows on which queue and CPU the kernel last saw each of a test's ports.
class FlowLocator : boost::noncopyable {
 public:
  virtual ~FlowLocator() = default;
  [[nodiscard]] virtual RxPlace place_of(std::uint32_t port) const = 0;
};

// Null if this process may not load a BPF program.
[[nodiscard]] std::unique_ptr<FlowLocator> locate_flows(const Interface& interface,
                                                        const FrameSignature& signature);

[[nodiscard]] std::unique_ptr<Link> open_xdp_link(const Interface& interface);

}  // namespace perftest::packet
