#pragma once

#include <cstdint>

#include "backend/verbs/xdp/flow_map.h"
#include "packet/signature.h"

// The BPF programs are assembled for each run, with its addresses in their instructions. So the
// build needs no BPF compiler. If a program does not load, its descriptor is empty and errno says
// why.
namespace perftest::packet {

// A socket filter that records where each frame with this signature arrived, and accepts none.
[[nodiscard]] Descriptor load_locating_filter(const FrameSignature& signature,
                                              const FlowMap& flows);

// An XDP program that records the same, and redirects each such frame to the socket at
// `link * queues + queue` in `socket_map`. It passes every other frame to the kernel.
[[nodiscard]] Descriptor load_xdp_program(const FrameSignature& signature, const FlowMap& flows,
                                          int socket_map, std::uint32_t queues);

}  // namespace perftest::packet
