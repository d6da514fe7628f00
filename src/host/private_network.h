#pragma once

#include <cstdint>
#include <string>

namespace perftest {

// Moves this process into a new network namespace with one veth pair, both ends up. The namespace
// disappears with its last process. The caller must be the only thread.
void enter_private_network(const std::string& one_end, const std::string& other_end,
                           std::uint32_t mtu_bytes);

}  // namespace perftest
