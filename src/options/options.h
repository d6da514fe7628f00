#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "packet/address.h"
#include "workload/frame_path.h"
#include "workload/plan.h"

namespace perftest {

enum class Link : std::uint8_t { infiniband, ethernet };
enum class VerbType : std::uint8_t { normal, accelerated };
inline constexpr auto link_names =
    name_table<Link>({{Link::infiniband, "ib"}, {Link::ethernet, "ethernet"}});
inline constexpr auto verb_type_names =
    name_table<VerbType>({{VerbType::normal, "normal"}, {VerbType::accelerated, "accl"}});

enum class Order : std::uint8_t { sequential, random };
enum class TimestampSource : std::uint8_t { host, adapter };
inline constexpr auto order_names =
    name_table<Order>({{Order::sequential, "sequential"}, {Order::random, "random"}});
inline constexpr auto timestamp_names = name_table<TimestampSource>(
    {{TimestampSource::host, "host"}, {TimestampSource::adapter, "adapter"}});

enum class RateUnit : std::uint8_t { mebibytes, gigabits, messages };
inline constexpr auto rate_unit_names = name_table<RateUnit>(
    {{RateUnit::mebibytes, "M"}, {RateUnit::gigabits, "g"}, {RateUnit::messages, "p"}});

// The most that `perftest serve` gives one test.
struct ServerLimits {
  Duration duration = std::chrono::minutes(10);
  std::uint64_t memory_bytes = std::uint64_t{1} << 30U;
  std::uint32_t qps = 1024;
  std::uint32_t threads = 16;
};

// The options of the raw Ethernet tools. The other tools share the TOS and the flow labels.
struct RawOptions {
  std::optional<Side> role;

  // In upstream's older options, the MACs are this side's and the peer's, but the addresses and
  // ports are the client's and the server's.
  std::optional<Mac> source_mac;
  std::optional<Mac> dest_mac;
  std::optional<IpAddress> source_ip;
  std::optional<IpAddress> dest_ip;
  std::optional<std::uint16_t> source_port;
  std::optional<std::uint16_t> dest_port;

  std::optional<Mac> local_mac;
  std::optional<Mac> remote_mac;
  std::optional<IpAddress> local_ip;
  std::optional<IpAddress> remote_ip;
  std::optional<std::uint16_t> local_port;
  std::optional<std::uint16_t> remote_port;

  std::optional<std::uint16_t> ethertype;
  bool tcp = false;
  bool ipv6 = false;
  std::optional<std::uint8_t> tos;
  std::optional<std::uint8_t> hop_limit;
  std::optional<std::vector<std::uint32_t>> flow_labels;
  bool vlan = false;
  std::optional<std::uint8_t> vlan_priority;
  std::optional<std::uint16_t> vlan_id;

  std::optional<std::uint16_t> flows;
  std::optional<std::uint16_t> flows_burst;
  std::optional<std::uint16_t> reply_every;
  bool promiscuous = false;
  bool sniffer = false;
  bool multicast = false;
  bool forwards = false;
  bool no_fcs = false;
};

// It is in Gbit/s, or a percentage of the line rate.
struct BackgroundRate {
  double amount = 0;
  bool is_percent = false;
};

// The index is in the GPU runtime's numbering. Without one, the GPU nearest the adapter is used.
struct GpuChoice {
  std::optional<std::uint32_t> index;
};

// The options that put the buffer on a GPU.
struct GpuOptions {
  std::optional<GpuChoice> cuda;
  std::optional<std::string> cuda_address;
  std::optional<CudaMemory> cuda_memory;
  bool cuda_dma_buf = false;
  bool pcie_mapping = false;
  bool data_direct = false;
  std::optional<GpuChoice> rocm;
  bool rocm_dma_buf = false;
  std::optional<std::uint32_t> opencl;
  std::optional<std::uint32_t> opencl_platform;

  [[nodiscard]] bool uses_cuda() const { return cuda || cuda_address; }
  [[nodiscard]] bool uses_gpu() const { return uses_cuda() || rocm || opencl; }
};

// The options that describe one stream. All the others apply to every stream of a test.
struct StreamOptions {
  Test test;
  std::optional<Transport> transport;

  std::optional<std::uint32_t> size_bytes;
  bool all_sizes = false;
  std::optional<std::vector<std::uint32_t>> sizes;
  bool bidirectional = false;
  std::optional<std::uint32_t> qps;
  std::optional<AtomicOperation> atomic;
  bool write_immediate = false;
  bool send_immediate = false;

  bool tagged = false;
  std::optional<CompletionLevel> completion;
  std::optional<std::uint64_t> iterations;
  std::optional<Duration> duration;
  std::optional<Duration> margin;
  std::optional<std::uint64_t> warm_up;
  bool endless = false;
  std::optional<std::uint32_t> repeat_count;
  bool own_warm_up = false;

  std::optional<std::uint32_t> threads;
  std::optional<std::vector<double>> loads;
  std::optional<Arrivals> arrivals;
  std::optional<std::uint32_t> think_time_us;
  std::optional<TimestampSource> timestamps;
  bool verify = false;
  bool data_validation = false;
  std::optional<std::uint64_t> walk_bytes;
  std::optional<Order> order;
  std::optional<std::uint32_t> num_sge;

  bool multicast_group = false;
  std::optional<Gid> group;
  bool dual_port = false;
  bool report_per_port = false;

  std::optional<std::uint32_t> send_depth;
  std::optional<std::uint32_t> receive_depth;
  std::optional<std::uint32_t> cq_moderation;
  std::optional<std::uint32_t> post_list;
  std::optional<std::uint32_t> inline_bytes;
  std::optional<std::int32_t> outstanding_reads;
  bool shared_receive_queue = false;
  bool events = false;
  std::optional<std::uint32_t> receive_list;
  std::optional<std::uint32_t> poll_batch;

  std::optional<SizeMix> size_mix;
  std::optional<std::vector<double>> loss_goal_percents;
  std::optional<double> rate_limit;
  bool rate_is_percent = false;  // The limit is then a percentage of the line rate.
  std::optional<RateUnit> rate_unit;
  std::optional<Limiter> limiter;
  std::optional<std::uint32_t> burst_size;
  std::optional<std::uint16_t> typical_bytes;

  std::optional<std::string> mapped_file;
  std::optional<std::uint64_t> mapped_offset;
};

// What the command line says, and nothing else. Defaults belong to the plan.
struct Options : StreamOptions, RawOptions, GpuOptions {
  std::optional<std::string> host;

  std::optional<std::uint16_t> tcp_port;
  std::optional<Duration> timeout;
  bool loopback = false;
  std::optional<std::string> peer_device;
  std::optional<std::string> source_address;
  bool ipv6_control = false;
  bool reversed = false;
  bool cm_control = false;
  bool cm_queues = false;
  std::optional<std::uint32_t> retry_count;
  bool connectionless = false;
  std::optional<Duration> wait_before_release;

  std::optional<std::string> device;
  bool uses_fabric = false;  // The device is one of libfabric's.
  std::optional<std::uint8_t> device_port;
  std::optional<std::uint8_t> gid_index;
  std::optional<std::string> gid_name;  // An address or an interface may replace `gid_index`.
  std::optional<std::uint32_t> mtu_bytes;
  std::optional<std::uint8_t> service_level;
  bool prefers_ipv6_gid = false;
  std::optional<std::uint32_t> traffic_class;
  std::optional<std::uint16_t> destination_lid;
  std::optional<Link> link;

  std::optional<std::uint32_t> background_bytes;
  std::optional<std::uint8_t> background_service_level;
  std::optional<std::uint8_t> background_traffic_class;
  std::optional<std::uint8_t> background_vlan_priority;
  std::optional<BackgroundRate> background_rate;
  std::optional<Duration> interval;
  std::vector<Requirement> requirements;

  bool uses_post_send = false;
  bool no_enhanced_reorder = false;
  bool experimental = false;
  std::optional<VerbType> verb_type;

  bool mr_per_qp = false;
  bool null_mr = false;
  std::optional<std::string> payload_path;
  bool strict_ordering = false;
  std::optional<std::uint8_t> processing_hint;
  std::optional<bool> hinted_memory_is_persistent;
  std::optional<std::uint32_t> hinted_cpu;
  std::optional<std::set<unsigned>> cores;
  std::optional<unsigned> numa_node;
  bool no_numa = false;
  std::optional<bool> gpu_touch_is_endless;  // Only --dry-run accepts this.

  std::optional<Format> format;
  std::optional<Figure> one_figure;
  std::optional<std::string> save_path;
  bool details = false;
  bool no_peak = false;
  bool list_sorted = false;
  bool list_unsorted = false;
  bool perftest_json = false;
  std::optional<std::string> perftest_json_path;
  bool report_both = false;
  std::optional<std::vector<std::string>> counters;
  bool cpu_use = false;
  std::optional<double> least_bandwidth;
  std::optional<bool> floor_is_in_gigabits;  // It is set if -w ends in a unit.
  std::optional<double> least_mpps;

  std::optional<ServerLimits> server_limits;  // Only `perftest serve` sets these.
  std::optional<FramePath> frame_path;        // This is set once the two sides have settled it.
  bool dry_run = false;
  bool help = false;
  bool version = false;

  // The values of the options that have no member here, by name. Their rows say where they go.
  std::map<std::string, std::string, std::less<>> others;

  // True if the option of this name is on the command line, and asks for something.
  [[nodiscard]] bool has(std::string_view name) const;
  // Each thread has flows of its own.
  [[nodiscard]] std::uint32_t flow_count() const {
    return std::max<std::uint32_t>(flows.value_or(1), thread_count());
  }
  // A background stream has the ports after the last flow's.
  [[nodiscard]] std::uint32_t port_count() const {
    return test.moves_frames() ? flow_count() + (background_bytes ? 1 : 0) : 1;
  }
  // A raw Ethernet tool then has a control connection to another host, over which it settles the
  // addresses.
  [[nodiscard]] bool finds_frame_path() const { return test.moves_frames() && !role && !loopback; }
  [[nodiscard]] bool has_vlan_option() const {
    return vlan || vlan_priority || vlan_id || background_vlan_priority;
  }
  [[nodiscard]] bool uses_xdp() const { return device && device->starts_with(xdp_prefix); }
  [[nodiscard]] bool goes_one_way() const {
    return !test.is_latency() && !bidirectional && !forwards;
  }
  [[nodiscard]] bool verifies() const { return verify || data_validation; }
  [[nodiscard]] std::uint32_t device_count() const {
    return device ? static_cast<std::uint32_t>(std::ranges::count(*device, ',')) + 1 : 1;
  }
  [[nodiscard]] std::uint32_t thread_count() const { return threads.value_or(device_count()); }
  [[nodiscard]] bool control_over_cm() const { return cm_control || cm_queues; }
  [[nodiscard]] bool chooses_output() const {
    return format || one_figure || save_path || perftest_json || list_sorted || list_unsorted ||
           details || interval;
  }
  [[nodiscard]] bool measures_and_ends() const { return !(endless || dry_run || help || version); }
  // The CPU cannot watch GPU memory for a write.
  [[nodiscard]] bool needs_write_immediate() const {
    return uses_gpu() && test.verb == Verb::write && test.is_latency();
  }
  [[nodiscard]] bool writes_immediate() const { return write_immediate || needs_write_immediate(); }
  [[nodiscard]] bool has_immediate() const { return writes_immediate() || send_immediate; }
  // With a control connection, the client is the side that connects, whoever sends.
  [[nodiscard]] Side side() const {
    if (test.metric == Metric::rule_rate) return Side::server;
    if (test.raw && role) return reversed ? other(*role) : *role;
    return host || loopback ? Side::client : Side::server;
  }
};

}  // namespace perftest
