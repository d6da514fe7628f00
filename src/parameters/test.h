#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace perftest {

enum class Verb : std::uint8_t { send, write, read, atomic };
enum class Metric : std::uint8_t { latency, bandwidth };
enum class Transport : std::uint8_t { rc, uc, ud };
enum class AtomicOperation : std::uint8_t { fetch_and_add, compare_and_swap };
enum class Side : std::uint8_t { client, server };

// As they are typed and printed, in the order of their enumerations.
inline constexpr auto verb_names =
    std::to_array<std::string_view>({"send", "write", "read", "atomic"});
inline constexpr auto transport_names = std::to_array<std::string_view>({"RC", "UC", "UD"});
inline constexpr auto atomic_names =
    std::to_array<std::string_view>({"FETCH_AND_ADD", "CMP_AND_SWAP"});
inline constexpr auto side_names = std::to_array<std::string_view>({"client", "server"});

template <class Enum, std::size_t Count>
[[nodiscard]] constexpr std::string_view name_in(const std::array<std::string_view, Count>& names,
                                                 Enum value) {
  return names.at(static_cast<std::size_t>(value));
}

[[nodiscard]] constexpr Side other(Side side) {
  return side == Side::client ? Side::server : Side::client;
}

// What an executable measures.
struct Test {
  Verb verb = Verb::send;
  Metric metric = Metric::latency;

  [[nodiscard]] constexpr bool is_latency() const { return metric == Metric::latency; }
  // The request's answer carries the data, so the far CPU takes no part.
  [[nodiscard]] constexpr bool fetches() const {
    return verb == Verb::read || verb == Verb::atomic;
  }
  [[nodiscard]] constexpr bool is_ping_pong() const { return is_latency() && !fetches(); }

  [[nodiscard]] std::string tool() const {
    return "ib_" + std::string(name_in(verb_names, verb)) + (is_latency() ? "_lat" : "_bw");
  }
};

}  // namespace perftest
