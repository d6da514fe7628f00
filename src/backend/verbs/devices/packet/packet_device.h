#pragma once

#include <memory>

#include "backend/verbs/devices/device.h"
#include "host/interface.h"

namespace perftest {

// Emulates raw packet QPs and steering rules on a network interface, over AF_PACKET or AF_XDP.
// Unlike on an adapter, a frame too long for its receive is truncated while `byte_len` keeps the
// true length. Throws if the interface cannot carry frames now.
[[nodiscard]] std::unique_ptr<Device> open_packet_device(const Interface& interface,
                                                         DeviceKind kind);

// Throws unless the interface carries frames within this time.
void await_running(const std::string& interface, Duration longest);

}  // namespace perftest
