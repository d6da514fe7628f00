#pragma once

#include <cstdint>
#include <string>

namespace perftest {

// Moves this process into a network namespace of its own that holds one veth pair, with both ends
// up. All of it goes with the last process in it. There must be no other thread.
void enter_private_network(const std::string& one_end, const std::string& other_end,
                           std::uint32_t mtu_bytes);

}  // namespace perftest
