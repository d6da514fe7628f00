#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "util/names.h"

namespace perftest {

enum class Verb : std::uint8_t { send, write, read, atomic };
enum class Metric : std::uint8_t { latency, bandwidth, burst_latency, rule_rate };
// The numbers are those of upstream perftest's protocol, which lacks libfabric's endpoint types.
enum class Transport : std::uint8_t {
  rc = 0,
  uc = 1,
  ud = 2,
  raw = 3,
  xrc = 4,
  dc = 5,
  srd = 6,
  rdm = 7,
  msg = 8,
  dgram = 9
};
enum class AtomicOperation : std::uint8_t { fetch_and_add, compare_and_swap };
enum class Operation : std::uint8_t { send, write, read, fetch_add, compare_swap };
enum class LoopKind : std::uint8_t { stream, ping_pong, request, rule_creation };
enum class Side : std::uint8_t { client, server };

// These are the spellings on the command line and in results.
inline constexpr auto verb_names = name_table<Verb>(
    {{Verb::send, "send"}, {Verb::write, "write"}, {Verb::read, "read"}, {Verb::atomic, "atomic"}});
inline constexpr auto transport_names = name_table<Transport>({{Transport::rc, "RC"},
                                                               {Transport::uc, "UC"},
                                                               {Transport::ud, "UD"},
                                                               {Transport::raw, "RawEth"},
                                                               {Transport::xrc, "XRC"},
                                                               {Transport::dc, "DC"},
                                                               {Transport::srd, "SRD"},
                                                               {Transport::rdm, "RDM"},
                                                               {Transport::msg, "MSG"},
                                                               {Transport::dgram, "DGRAM"}});
inline constexpr auto atomic_names =
    name_table<AtomicOperation>({{AtomicOperation::fetch_and_add, "FETCH_AND_ADD"},
                                 {AtomicOperation::compare_and_swap, "CMP_AND_SWAP"}});
inline constexpr auto side_names =
    name_table<Side>({{Side::client, "client"}, {Side::server, "server"}});

// DC and SRD need their provider's library.
[[nodiscard]] constexpr bool is_built(Transport transport) {
  return (transport != Transport::dc || HAVE_MLX5 != 0) &&
         (transport != Transport::srd || HAVE_EFA != 0);
}

[[nodiscard]] constexpr bool is_fabric(Transport transport) { return transport >= Transport::rdm; }

[[nodiscard]] constexpr bool is_atomic(Operation operation) {
  return operation == Operation::fetch_add || operation == Operation::compare_swap;
}
// The answer to such an operation carries the data, so the far CPU takes no part.
[[nodiscard]] constexpr bool is_fetch(Operation operation) {
  return operation == Operation::read || is_atomic(operation);
}

[[nodiscard]] constexpr Side other(Side side) {
  return side == Side::client ? Side::server : Side::client;
}

// What an executable measures.
struct Test {
  Verb verb = Verb::send;
  Metric metric = Metric::latency;
  bool raw = false;  // It sends Ethernet frames, with no control connection.

  // Its results are times.
  [[nodiscard]] constexpr bool is_latency() const { return metric != Metric::bandwidth; }
  // False for raw_ethernet_burst_lat and raw_ethernet_fs_rate, which time bursts and steering
  // rules.
  [[nodiscard]] constexpr bool times_messages() const {
    return metric == Metric::latency || metric == Metric::bandwidth;
  }
  // It has many messages in flight.
  [[nodiscard]] constexpr bool streams() const {
    return metric == Metric::bandwidth || metric == Metric::burst_latency;
  }
  [[nodiscard]] constexpr bool moves_frames() const { return raw && metric != Metric::rule_rate; }
  // The request's answer carries the data, so the far CPU takes no part.
  [[nodiscard]] constexpr bool fetches() const {
    return verb == Verb::read || verb == Verb::atomic;
  }
  [[nodiscard]] constexpr bool is_ping_pong() const {
    return metric == Metric::latency && !fetches();
  }

  [[nodiscard]] std::string tool() const {
    constexpr auto endings = name_table<Metric>({{Metric::latency, "_lat"},
                                                 {Metric::bandwidth, "_bw"},
                                                 {Metric::burst_latency, "_burst_lat"},
                                                 {Metric::rule_rate, "_fs_rate"}});
    return (raw ? "raw_ethernet" : "ib_" + std::string(name_in(verb_names, verb))) +
           std::string(name_in(endings, metric));
  }
};

inline constexpr auto all_tests = std::to_array<Test>({
    {Verb::send, Metric::latency},
    {Verb::send, Metric::bandwidth},
    {Verb::write, Metric::latency},
    {Verb::write, Metric::bandwidth},
    {Verb::read, Metric::latency},
    {Verb::read, Metric::bandwidth},
    {Verb::atomic, Metric::latency},
    {Verb::atomic, Metric::bandwidth},
    {Verb::send, Metric::latency, true},
    {Verb::send, Metric::bandwidth, true},
    {Verb::send, Metric::burst_latency, true},
    {Verb::send, Metric::rule_rate, true},
});

// The executables of a test. Two of the raw ones are also known by their source files' names.
[[nodiscard]] inline std::vector<std::string> names_of(Test test) {
  if (!test.raw || !test.times_messages()) return {test.tool()};
  return {test.tool(), test.is_latency() ? "raw_ethernet_send_lat" : "raw_ethernet_send_bw"};
}

[[nodiscard]] inline std::optional<Test> test_named(std::string_view tool) {
  for (const Test test : all_tests)
    for (const std::string& name : names_of(test))
      if (name == tool) return test;
  return std::nullopt;
}

}  // namespace perftest
