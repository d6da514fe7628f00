#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "packet/address.h"
#include "workload/fabric.h"

namespace perftest {

// The largest message that the latency tools send inline, by default.
struct InlineDefaults {
  std::uint32_t write = 220;
  std::uint32_t send = 236;
  std::uint32_t datagram = 188;
};

// The most receives that a QP with enhanced reorder may have; 0 where there is no such QP.
struct ReorderDepths {
  std::uint32_t rc = 0;
  std::uint32_t dc = 0;
};

// The best GID of one RoCE version and address family.
struct GidChoice {
  std::string kind;
  std::uint8_t index = 0;
  // The entry with the control connection's address, if it is on another interface than the best.
  std::optional<std::uint8_t> index_on_route;
};

// What the plan needs to know of a port and its machine. The defaults refuse nothing, so that a
// command line can be checked before any device is opened.
struct Capabilities {
  static constexpr std::uint32_t unlimited = std::numeric_limits<std::int32_t>::max();

  std::string device = "the device";
  std::optional<std::uint8_t> gid_index;
  std::vector<GidChoice> gid_choices;  // The best choice comes first.
  bool has_route_gid = false;          // A GID has the control connection's address.
  bool is_ethernet = false;
  bool is_iwarp = false;
  bool is_mlx5 = false;
  bool has_connections = true;
  std::uint32_t ports = unlimited;
  std::uint32_t pkeys = unlimited;
  std::uint32_t vectors = unlimited;
  std::uint32_t active_mtu_bytes = 4096;
  std::uint32_t default_mtu_bytes = 4096;
  std::uint32_t max_message_bytes = unlimited;
  std::uint32_t max_qps = unlimited;
  std::uint32_t max_queue_depth = unlimited;
  std::uint32_t max_shared_queue_depth = unlimited;
  std::uint32_t max_completions = unlimited;
  std::uint32_t max_outstanding_reads = 255;
  std::optional<std::uint32_t> max_dc_outstanding_reads;  // It is set if DC has its own limit.
  std::uint32_t max_sge = unlimited;
  std::uint32_t max_sge_rd = unlimited;
  bool has_timestamps = true;
  std::optional<double> link_bits_per_second = 1e15;  // This is the sum over all devices.
  std::uint32_t cores = unlimited;                    // This many cores are available for traffic.
  bool has_atomics = true;
  bool prefers_qp_ex = true;
  bool signals_every_send = false;
  bool counts_grh = true;  // It is false if a UD receive's byte_len may leave out the GRH.
  InlineDefaults inline_defaults;
  ReorderDepths reorder_depths;

  // The next three members describe a libfabric domain. The plan of each stream narrows them to
  // the one type of endpoint that the stream uses.
  std::string provider;
  std::vector<EndpointCapabilities> endpoints;
  std::optional<EndpointOffer> agreed_endpoint;

  // The next six members describe raw packet QPs.
  std::optional<Mac> mac = Mac{};
  std::uint64_t device_bytes = 0;               // The device takes this much memory for any test.
  std::optional<std::uint32_t> link_mtu_bytes;  // This is the MTU as ip-link(8) counts it.
  bool scatters_fcs = false;
  bool is_interface = false;
  bool hears_itself = false;

  std::uint32_t page_bytes = 4096;
  std::uint32_t cache_line_bytes = 64;
  std::uint64_t memory_bytes = std::numeric_limits<std::uint64_t>::max();
  bool has_cycle_counter = true;
  std::string boot_id;
  std::set<unsigned> traffic_cpus;
};

}  // namespace perftest
