#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "packet/headers.h"
#include "util/descriptor.h"

namespace perftest {

// Returns the first of these ports on which a program of this host would get frames sent to `own`.
[[nodiscard]] std::optional<std::uint16_t> first_busy_port(const Headers& own, PortRange ports);

// Consecutive ports that no program uses, and that no other test of ours will choose while this
// lives. The same host gives the same ports each time, so that a rerun takes the same paths.
class PortReservation {
 public:
  // The search starts at `preferred`, and throws if it finds no room.
  PortReservation(const IpAddress& address, Protocol protocol, std::uint32_t count,
                  std::uint32_t preferred);

  [[nodiscard]] std::uint16_t first() const { return first_; }

 private:
  std::uint16_t first_ = 0;
  std::vector<Descriptor> blocks_;
};

}  // namespace perftest
