#pragma once

#include "devices/device.h"
#include "parameters/plan.h"
#include "resources/endpoint.h"

// Connecting QPs by hand, with the attributes that perftest uses.
namespace perftest {

// What the peer may do to our memory: only what the verb needs.
[[nodiscard]] unsigned remote_access(Verb verb);

// Throws if no packet could pass between the two.
void check_reachable(const Endpoint& local, const Endpoint& remote);

[[nodiscard]] ibv_ah_attr address_vector(const Path& path, const Endpoint& remote);

void initialise_qp(Device& device, ibv_qp* qp, const Path& path, Verb verb);
void connect_qp(Device& device, ibv_qp* qp, const Path& path, const Endpoint& local,
                const Endpoint& remote);

[[noreturn]] void fail_to_reach(const Device& device, int code);

}  // namespace perftest
