#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "workload/gid.h"

namespace perftest {

// All that a peer needs to reach one QP.
struct QpAddress {
  static constexpr std::uint32_t largest_number = 0xffffff;  // QPNs and PSNs have 24 bits

  std::uint16_t lid = 0;
  std::optional<Gid> gid;
  std::uint32_t qp_number = 0;
  std::uint32_t psn = 0;
  std::uint32_t outstanding_reads = 0;  // This end accepts this many at once.
  std::uint32_t rkey = 0;
  std::uint64_t address = 0;
  std::uint32_t srq_number = 0;     // Only XRC uses this.
  std::uint32_t receive_depth = 0;  // Credits need this, but not every peer sends it.
  // Writes with credits keep their counters here. Sends use `rkey` and `address` for them instead.
  std::uint32_t credits_rkey = 0;
  std::uint64_t credits_address = 0;
  // A back end whose addresses have none of these parts puts its own bytes here.
  std::vector<std::uint8_t> opaque;
  std::uint64_t key = 0;  // A libfabric key may be wider than `rkey`.

  friend bool operator==(const QpAddress&, const QpAddress&) = default;
};

// A client shows that an address is its own. It names a datagram QP there, and then repeats the
// secret that the server has sent to it.
struct AddressProbe {
  std::uint32_t qp_number = 0;
  std::uint64_t secret = 0;
};

// What the two ends tell each other as they try a path that has failed: first their QPs, and then
// how many datagrams of each size arrived.
struct PathProbeReport {
  std::uint32_t qp_number = 0;
  std::uint32_t small = 0;
  std::uint32_t large = 0;
};

}  // namespace perftest
