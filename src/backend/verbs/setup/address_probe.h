#pragma once

#include <span>

#include "backend/verbs/devices/device.h"
#include "control/control_protocol.h"
#include "util/stop.h"
#include "workload/stream_plan.h"

namespace perftest {

// Both ends call this for each set of queue pairs, before any traffic. The server sends a secret to
// the address that the client has named for them, and throws unless the client repeats it.
void probe_client(Device& device, const Path& path, Side side, Duration timeout,
                  std::span<const QpAddress> remote, ControlProtocol& peer, const Stop& stop);

}  // namespace perftest
