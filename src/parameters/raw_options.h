#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "packet/address.h"
#include "workload/test.h"

namespace perftest {

enum class RateUnit : std::uint8_t { mebibytes, gigabits, messages };
enum class Limiter : std::uint8_t { hardware, software, packet_pacing };

inline constexpr auto rate_unit_names = std::to_array<std::string_view>({"M", "g", "p"});
inline constexpr auto limiter_names = std::to_array<std::string_view>({"HW", "SW", "PP"});

// The part of a request that is the raw Ethernet tools'. The others share its rates, TOS and
// labels.
struct RawOptions {
  std::optional<Side> role;

  // The old spelling: own and peer's MAC, but the client's and the server's address and port.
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

  std::optional<double> rate_limit;
  std::optional<RateUnit> rate_unit;
  std::optional<Limiter> limiter;
  std::optional<std::uint32_t> burst_size;
  std::optional<std::uint16_t> typical_bytes;
};

}  // namespace perftest
