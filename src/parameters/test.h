#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace perftest {

enum class Verb : std::uint8_t { send, write, read, atomic };
enum class Metric : std::uint8_t { latency, bandwidth, burst_latency, rule_rate };
enum class Transport : std::uint8_t { rc, uc, ud, raw, xrc, dc, srd };  // as perftest numbers them
enum class AtomicOperation : std::uint8_t { fetch_and_add, compare_and_swap };
enum class Side : std::uint8_t { client, server };

// As they are typed and printed, in the order of their enumerations.
inline constexpr auto verb_names =
    std::to_array<std::string_view>({"send", "write", "read", "atomic"});
inline constexpr auto transport_names =
    std::to_array<std::string_view>({"RC", "UC", "UD", "RawEth", "XRC", "DC", "SRD"});
inline constexpr auto atomic_names =
    std::to_array<std::string_view>({"FETCH_AND_ADD", "CMP_AND_SWAP"});
inline constexpr auto side_names = std::to_array<std::string_view>({"client", "server"});

template <class Enum, std::size_t Count>
[[nodiscard]] constexpr std::string_view name_in(const std::array<std::string_view, Count>& names,
                                                 Enum value) {
  return names.at(static_cast<std::size_t>(value));
}

// Two of them need their provider's library.
[[nodiscard]] constexpr bool is_built(Transport transport) {
  return (transport != Transport::dc || HAVE_MLX5 != 0) &&
         (transport != Transport::srd || HAVE_EFA != 0);
}

[[nodiscard]] constexpr Side other(Side side) {
  return side == Side::client ? Side::server : Side::client;
}

// What an executable measures.
struct Test {
  Verb verb = Verb::send;
  Metric metric = Metric::latency;
  bool raw = false;  // Ethernet frames, with no control connection

  // Its results are times.
  [[nodiscard]] constexpr bool is_latency() const { return metric != Metric::bandwidth; }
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
    constexpr auto endings =
        std::to_array<std::string_view>({"_lat", "_bw", "_burst_lat", "_fs_rate"});
    return (raw ? "raw_ethernet" : "ib_" + std::string(name_in(verb_names, verb))) +
           std::string(name_in(endings, metric));
  }
};

}  // namespace perftest
