#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/descriptor.h"
#include "parameters/raw_request.h"
#include "parameters/test.h"

namespace perftest {

enum class Format : std::uint8_t { table, json, csv };
enum class Figure : std::uint8_t { bandwidth, message_rate, latency };

inline constexpr auto format_names = std::to_array<std::string_view>({"table", "json", "csv"});
inline constexpr auto figure_names =
    std::to_array<std::string_view>({"bandwidth", "message_rate", "latency"});

// What was typed, and nothing else: defaults belong to the plan.
struct Request : RawRequest {
  Test test;
  std::optional<std::string> host;

  std::optional<std::uint16_t> tcp_port;
  std::optional<Duration> timeout;
  bool loopback = false;

  std::optional<std::string> device;
  std::optional<std::uint8_t> device_port;
  std::optional<std::uint8_t> gid_index;
  std::optional<std::uint32_t> mtu_bytes;
  std::optional<std::uint8_t> service_level;
  std::optional<std::uint8_t> ack_timeout;
  std::optional<Transport> transport;

  std::optional<std::uint32_t> size_bytes;
  bool all_sizes = false;
  std::optional<std::uint64_t> iterations;
  std::optional<Duration> duration;
  std::optional<Duration> margin;
  std::optional<std::uint64_t> warm_up;
  bool bidirectional = false;
  std::optional<std::uint32_t> qps;
  std::optional<AtomicOperation> atomic;

  std::optional<std::uint32_t> send_depth;
  std::optional<std::uint32_t> receive_depth;
  std::optional<std::uint32_t> cq_moderation;
  std::optional<std::uint32_t> post_list;
  std::optional<std::uint32_t> inline_bytes;
  std::optional<std::int32_t> outstanding_reads;
  bool shared_receive_queue = false;
  bool events = false;
  bool classic_posting = false;
  bool fixed_poll_batch = false;
  bool no_enhanced_reorder = false;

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

  bool dry_run = false;
  bool help = false;
  bool version = false;

  [[nodiscard]] Side side() const {
    if (test.metric == Metric::rule_rate) return Side::server;
    if (test.raw) return role.value_or(Side::client);
    return host || loopback ? Side::client : Side::server;
  }
};

}  // namespace perftest
