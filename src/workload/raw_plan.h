#pragma once

#include <cstdint>
#include <optional>

#include "packet/flow_schedule.h"
#include "packet/rx_filter.h"
#include "workload/pace.h"

namespace perftest {

// A raw receiver waits this long for stragglers once it knows that a stream has ended.
inline constexpr std::chrono::milliseconds raw_straggler_time{1000};

// The part of a plan that only the raw Ethernet tools have.
struct RawPlan {
  Headers headers;  // These are the headers of the frames that this side sends.
  FlowSchedule flow_schedule;
  std::uint32_t size_bytes = 0;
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

  std::uint32_t burst = 1;  // This many frames are sent back to back.
  std::optional<Pace> pace;

  [[nodiscard]] bool paces_in_software() const {
    return pace && pace->limiter == Limiter::software;
  }
  // There is one steering rule for each flow, or one in all if another EtherType hides the ports.
  [[nodiscard]] std::uint32_t rule_count() const {
    if (multicast) return 0;
    return headers.shows_network() ? flow_schedule.flows : 1;
  }
  [[nodiscard]] Duration longest_pause() const {
    return pace ? pace->longest_pause() : Duration::zero();
  }
};

// raw_ethernet_fs_rate -D removes its rules each time that it has made this many.
inline constexpr std::uint64_t most_timed_rules = std::uint64_t{1} << 20U;

}  // namespace perftest
