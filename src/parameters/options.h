#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "parameters/gpu_plan.h"
#include "parameters/raw_options.h"
#include "parameters/requirement.h"
#include "util/descriptor.h"
#include "workload/test.h"

namespace perftest {

enum class Format : std::uint8_t { table, json, csv };
enum class Figure : std::uint8_t { bandwidth, message_rate, latency };

inline constexpr auto format_names = std::to_array<std::string_view>({"table", "json", "csv"});
inline constexpr auto figure_names =
    std::to_array<std::string_view>({"bandwidth", "message_rate", "latency"});

enum class Link : std::uint8_t { infiniband, ethernet };
enum class VerbType : std::uint8_t { normal, accelerated };
inline constexpr auto link_names = std::to_array<std::string_view>({"ib", "ethernet"});
inline constexpr auto verb_type_names = std::to_array<std::string_view>({"normal", "accl"});

enum class Arrivals : std::uint8_t { fixed, poisson };
enum class Order : std::uint8_t { sequential, random };
enum class TimestampSource : std::uint8_t { host, adapter };
inline constexpr auto arrival_names = std::to_array<std::string_view>({"fixed", "poisson"});
inline constexpr auto order_names = std::to_array<std::string_view>({"sequential", "random"});
inline constexpr auto timestamp_names = std::to_array<std::string_view>({"host", "adapter"});

using Gid = std::array<std::uint8_t, 16>;

[[nodiscard]] inline bool is_ipv4(const Gid& gid) {
  constexpr std::array<std::uint8_t, 12> prefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
  return std::equal(prefix.begin(), prefix.end(), gid.begin());
}

// The most that `perftest serve` gives one test.
struct ServerLimits {
  Duration duration = std::chrono::minutes(10);
  std::uint64_t memory_bytes = std::uint64_t{1} << 30U;
  std::uint32_t qps = 1024;
  std::uint32_t threads = 16;
};

// What was typed, and nothing else: defaults belong to the plan.
struct Options : RawOptions, GpuOptions {
  Test test;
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
  std::optional<std::uint8_t> device_port;
  std::optional<std::uint8_t> gid_index;
  std::optional<std::string> gid_name;  // an address or an interface, in its place
  std::optional<std::uint32_t> mtu_bytes;
  std::optional<std::uint8_t> service_level;
  std::optional<std::uint8_t> ack_timeout;
  std::optional<Transport> transport;
  bool prefers_ipv6_gid = false;
  std::optional<std::uint32_t> traffic_class;
  std::optional<std::uint16_t> pkey_index;
  std::optional<std::uint16_t> destination_lid;
  std::optional<Link> link;
  bool dual_port = false;
  bool multicast_group = false;
  std::optional<Gid> group;

  std::optional<std::uint32_t> size_bytes;
  bool all_sizes = false;
  std::optional<std::uint64_t> iterations;
  std::optional<Duration> duration;
  std::optional<Duration> margin;
  std::optional<std::uint64_t> warm_up;
  bool bidirectional = false;
  std::optional<std::uint32_t> qps;
  std::optional<AtomicOperation> atomic;
  bool endless = false;
  bool write_immediate = false;
  bool send_immediate = false;
  std::optional<std::uint32_t> think_time_us;
  bool own_warm_up = false;

  std::optional<std::uint32_t> threads;
  std::optional<std::vector<double>> loads;
  std::optional<Arrivals> arrivals;
  std::optional<std::uint32_t> background_bytes;
  std::optional<std::uint8_t> background_service_level;
  std::optional<std::uint8_t> background_traffic_class;
  std::optional<std::uint32_t> repeat_count;
  std::optional<Duration> interval;
  std::optional<TimestampSource> timestamps;
  bool verify = false;
  bool data_validation = false;
  bool data_validation_debug = false;
  std::vector<Requirement> requirements;
  std::optional<std::vector<std::uint32_t>> sizes;
  std::optional<std::uint64_t> walk_bytes;
  std::optional<Order> order;
  std::optional<std::uint32_t> offset_bytes;
  std::optional<std::uint32_t> num_sge;
  bool realtime = false;

  std::optional<std::uint32_t> send_depth;
  std::optional<std::uint32_t> receive_depth;
  std::optional<std::uint32_t> cq_moderation;
  std::optional<std::uint32_t> post_list;
  std::optional<std::uint32_t> inline_bytes;
  std::optional<std::int32_t> outstanding_reads;
  bool shared_receive_queue = false;
  bool events = false;
  bool uses_post_send = false;
  bool fixed_poll_batch = false;
  bool no_enhanced_reorder = false;
  std::optional<std::uint32_t> receive_list;
  std::optional<std::uint32_t> vector;
  std::optional<std::uint32_t> poll_batch;
  bool no_lock = false;
  bool experimental = false;
  std::optional<VerbType> verb_type;
  std::optional<std::uint32_t> inline_receive;

  bool mr_per_qp = false;
  bool huge_pages = false;
  std::optional<std::string> mapped_file;
  std::optional<std::uint64_t> mapped_offset;
  bool on_demand_paging = false;
  bool null_mr = false;
  std::optional<std::string> payload_path;
  bool strict_ordering = false;
  std::optional<std::uint8_t> processing_hint;
  std::optional<bool> hinted_memory_is_persistent;
  std::optional<std::uint32_t> hinted_cpu;
  std::optional<std::set<unsigned>> cores;
  std::optional<unsigned> numa_node;
  bool no_numa = false;
  std::optional<bool> gpu_touch_is_endless;  // only --dry-run takes it

  std::optional<Format> format;
  std::optional<Figure> one_figure;
  std::optional<std::string> save_path;
  bool details = false;
  bool gigabits = false;
  bool no_peak = false;
  bool cycles = false;
  bool list_sorted = false;
  bool list_unsorted = false;
  bool perftest_json = false;
  std::optional<std::string> perftest_json_path;
  bool any_cpu_frequency = false;
  bool report_both = false;
  bool report_per_port = false;
  std::optional<std::vector<std::string>> counters;
  bool cpu_use = false;
  std::optional<double> least_bandwidth;
  std::optional<bool> floor_is_in_gigabits;  // It is set if -w ends in a unit.
  std::optional<double> least_mpps;

  std::optional<ServerLimits> server_limits;  // where the client is not known
  bool dry_run = false;
  bool help = false;
  bool version = false;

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
  // In the ib_* tools, the client is the side that connects, whoever sends.
  [[nodiscard]] Side side() const {
    if (test.metric == Metric::rule_rate) return Side::server;
    if (test.raw) return role && reversed ? other(*role) : role.value_or(Side::client);
    return host || loopback ? Side::client : Side::server;
  }
};

}  // namespace perftest
