#pragma once

#include <memory>

#include "backend/verbs/devices/device.h"
#include "host/interface.h"

namespace perftest {

// Raw packet QPs and steering rules on a network interface, over AF_PACKET. Unlike an adapter, it
// leaves every frame to the kernel as well, and cuts one that is too long for its receive:
// `byte_len` is then the true length. Throws if the interface cannot carry frames now.
[[nodiscard]] std::unique_ptr<Device> open_packet_device(const Interface& interface);

}  // namespace perftest
