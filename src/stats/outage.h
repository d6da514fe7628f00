#pragma once

#include <cmath>
#include <cstdint>
#include <optional>

namespace perftest {

// Pings are a timeout apart, so fewer of them than of other messages can be lost to one event.
inline constexpr std::uint64_t fewest_messages_for_outage = 8;
inline constexpr std::uint64_t fewest_pings_for_outage = 2;
// A run of losses that is less likely than this has a cause.
inline constexpr double rarest_chance_of_loss = 1e-6;

// Tells a path that has died from one that loses messages at random. Of the `sent` messages,
// `delivered` arrived, and then all of the next `lost_in_a_row` were lost.
[[nodiscard]] inline bool is_outage(std::uint64_t delivered, std::uint64_t sent,
                                    std::uint64_t lost_in_a_row,
                                    std::uint64_t fewest = fewest_messages_for_outage) {
  if (lost_in_a_row < fewest) return false;
  if (delivered == 0 || delivered >= sent) return true;
  const double share = static_cast<double>(delivered) / static_cast<double>(sent);
  return static_cast<double>(lost_in_a_row) * std::log1p(-share) < std::log(rarest_chance_of_loss);
}

// The last news that a sender had of its messages arriving.
struct LastArrival {
  std::uint64_t arrived = 0;  // So many had arrived by then.
  std::uint64_t sent = 0;     // Any message after these left after that news.
  double seconds = 0;         // This is counted from the first post.

  // When the path died, if nothing has arrived since, although `sent_in_all` have left.
  [[nodiscard]] std::optional<double> outage_time(
      std::uint64_t sent_in_all, std::uint64_t fewest = fewest_messages_for_outage) const {
    return is_outage(arrived, sent, sent_in_all - sent, fewest) ? std::optional(seconds)
                                                                : std::nullopt;
  }
};

}  // namespace perftest
