#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "packet/flow_schedule.h"
#include "packet/rx_filter.h"
#include "packet/size_mix.h"
#include "workload/pace.h"

namespace perftest {

// A raw receiver waits this long for stragglers once it knows that a stream has ended.
inline constexpr std::chrono::milliseconds raw_straggler_time{1000};

inline constexpr std::string_view xdp_prefix = "xdp:";

// Returns the interface in a device's name such as "xdp:eth0".
[[nodiscard]] inline std::string interface_in(std::string_view device) {
  return std::string(device.substr(device.starts_with(xdp_prefix) ? xdp_prefix.size() : 0));
}

// The part of a plan that only the raw Ethernet tools have.
struct RawPlan {
  Headers headers;  // These are the headers of the frames that this side sends.
  FlowSchedule flow_schedule;
  std::uint32_t size_bytes = 0;  // This is the largest that is sent.
  std::uint32_t smallest_size_bytes = 0;
  std::optional<SizeMix> size_mix;
  std::uint32_t mtu_bytes = 0;  // This is the largest frame, as -m counts it.

  // This describes the frames that the peer should send.
  RxFilter expected;
  std::uint32_t room_bytes = 0;
  bool scatters_fcs = false;
  bool count_is_given = false;  // Otherwise a server takes the count from its client.

  bool may_join_late = false;  // The peer may have started before this side listens.

  bool promiscuous = false;
  bool sniffer = false;
  bool multicast = false;
  bool forwards = false;
  bool learns_peer_mac = false;
  bool has_service_level = false;
  bool has_software_rules = false;
  bool matches_class = false;  // The rules also match any given TOS and flow label.
  bool keeps_rules = false;    // They are to outlast the run, so their removal is not timed.

  std::uint32_t burst = 1;  // This many frames are sent back to back.
  std::optional<Pace> pace;

  [[nodiscard]] bool has_room_for_tags() const {
    return smallest_size_bytes >= headers.least_tagged_size();
  }
  [[nodiscard]] bool paces_in_software() const {
    return pace && pace->limiter == Limiter::software;
  }
  // There is one steering rule for each flow, or one in all if another EtherType hides the ports.
  [[nodiscard]] std::uint32_t rule_count() const {
    if (multicast) return 0;
    return headers.shows_network() ? flow_schedule.flows : 1;
  }
  // True if a flow's frames can come by its own rule alone.
  [[nodiscard]] bool has_rule_for_each_flow() const {
    return headers.shows_network() && headers.has_ports() && !multicast && !promiscuous && !sniffer;
  }
  [[nodiscard]] Duration longest_pause() const {
    return pace ? pace->longest_pause() : Duration::zero();
  }
};

// raw_ethernet_fs_rate -D removes its rules each time that it has made this many.
inline constexpr std::uint64_t most_timed_rules = std::uint64_t{1} << 20U;

}  // namespace perftest
