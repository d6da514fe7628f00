#pragma once

#include <memory>

#include "backend/verbs/devices/packet/link.h"

namespace perftest::packet {

// Sends and receives through AF_PACKET sockets.
[[nodiscard]] std::unique_ptr<Link> open_packet_link(const Interface& interface);

}  // namespace perftest::packet
