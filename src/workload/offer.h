#pragma once

#include <bit>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "workload/capabilities.h"
#include "workload/frame_path.h"
#include "workload/workload.h"

namespace perftest {

// What one side tells the other so that both can make their plans.
struct Offer {
  PeerKind kind = PeerKind::perftest_ng;
  std::string tool;
  std::map<std::string, std::string> shared_options;
  std::uint32_t mtu_bytes = 0;
  std::uint32_t max_message_bytes = Capabilities::unlimited;
  std::uint32_t outstanding_reads = 0;
  std::uint32_t dc_outstanding_reads = 0;  // This applies instead if either side asks for DC.
  std::uint32_t post_list = 1;
  std::uint32_t page_bytes = 0;
  std::uint32_t cache_line_bytes = 0;
  bool reorders = false;
  bool judges_loss = false;  // It has a --require on loss.
  bool has_gpu = false;
  std::optional<double> link_bits_per_second;  // This is the sum over its devices.
  // The best kind is first. There are none if there is nothing to agree on.
  std::vector<std::string> gid_kinds;
  bool has_route_gid = false;    // A GID has the control connection's address.
  bool is_paced = false;         // It has a --rate_limit.
  bool confirms_writes = false;  // It can tell whether plain UC writes arrive.
  bool asks_for_probe = false;   // It sends no unreliable stream to an unproven address.
  std::string provider;          // It is empty unless this side uses libfabric.
  std::vector<EndpointOffer> endpoints;
  std::optional<FrameOffer> frames;  // Only the first hello of a raw Ethernet test has this.
  std::optional<std::uint32_t> link_mtu_bytes;
  // `boot_id` and `cpus` show whether the two ends share a CPU.
  std::string boot_id;
  std::set<unsigned> cpus;
};

[[nodiscard]] inline bool is_path_mtu(std::uint32_t bytes) {
  return std::has_single_bit(bytes) && bytes >= 256 && bytes <= 4096;
}

}  // namespace perftest
