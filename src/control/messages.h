#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "control/control_protocol.h"

// Messages between perftest-ng peers are JSON after a 4-byte length. See docs/protocol.md.
namespace perftest::message {

inline constexpr std::size_t most_bytes = 16 * mebibyte;
inline constexpr std::size_t deepest_nesting = 8;
// This bounds memory, since a parsed value is far larger than its text. The largest list of QP
// addresses has 1.7 million values.
inline constexpr std::size_t most_values = 2'000'000;

struct Heartbeat {};
struct Hello {
  PeerInfo info;
};
struct QpAddresses {
  std::vector<QpAddress> each;
};
struct Connected {};
struct Ready {
  std::uint32_t size_bytes = 0;
  std::vector<Credits> credits;  // These are each thread's first credits of the round.
};
// Times are the server's monotonic clock.
struct Time {
  Duration now{};
};
struct Start {
  Duration at{};
};
struct Done {
  std::vector<std::uint64_t> by_thread;
};
struct Credit {
  std::vector<Credits> by_thread;
};
struct Results {
  SideCounts side_counts;
};
struct NextTrial {
  std::optional<Trial> trial;  // There is none once the search is over.
};
struct Close {
  std::optional<Conditions> conditions;
  std::optional<std::string> failure;
};
struct Abort {
  std::string what;
  std::string fix;
  bool is_good_end = false;
  bool is_on_path = false;
  bool is_unsupported = false;
};

using Any =
    std::variant<Heartbeat, Hello, QpAddresses, Connected, Ready, Time, Start, Done, Results, Close,
                 Abort, PathProbeReport, Credit, AddressProbe, FrameEnd, NextTrial>;

[[nodiscard]] std::string frame(Any message);

// Takes the first message off `bytes`, if it is all there. One of an unknown type reads as a
// heartbeat. Throws for what is malformed or past a limit.
[[nodiscard]] std::optional<Any> take(std::string& bytes);

}  // namespace perftest::message
