#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "parameters/options.h"
#include "workload/capabilities.h"

namespace perftest {

// With no control connection, it is unknown.
enum class PeerKind : std::uint8_t { perftest_ng, perftest, unknown };

// What one side brings to the plan of the other.
struct Offer {
  PeerKind kind = PeerKind::perftest_ng;
  std::string tool;
  std::map<std::string, std::string> shared_options;
  std::uint32_t mtu_bytes = 0;
  std::uint32_t max_message_bytes = Capabilities::unlimited;
  std::uint32_t outstanding_reads = 0;
  std::uint32_t dc_outstanding_reads = 0;  // in their place, if either side asks for DC
  std::uint32_t page_bytes = 0;
  std::uint32_t cache_line_bytes = 0;
  bool reorders = false;
  bool judges_loss = false;
  std::optional<bool> has_gpu;                 // a release without GPU memory does not say
  std::optional<double> link_bits_per_second;  // over all its devices
  std::vector<std::string> gid_kinds;  // the best first; none where there is nothing to agree on
  bool has_route_gid = false;          // a GID has the control connection's address
  bool is_paced = false;               // It has a --rate_limit.
  bool reports_arrivals = false;       // It takes part in confirming an unreliable stream.
  bool confirms_writes = false;        // It can tell whether plain UC writes arrive.
  bool asks_for_probe = false;         // It sends no unreliable stream to an unproven address.
  bool answers_probe = false;
  // These two show whether the ends share a CPU.
  std::string boot_id;
  std::set<unsigned> cpus;
};

[[nodiscard]] bool is_path_mtu(std::uint32_t bytes);

[[nodiscard]] Offer make_offer(const Options& options, const Capabilities& capabilities);

// The request with the peer's shared options added. Throws where the two sides differ.
[[nodiscard]] Options merge(Options options, Side side, const Offer& peer);

// The client's best kind of GID that the server has too. Throws if they have none in common.
[[nodiscard]] std::optional<GidChoice> agree_on_gid(const Capabilities& capabilities, Side side,
                                                    const Offer& own, const Offer& peer);

}  // namespace perftest
