#pragma once

#include <cmath>
#include <cstdint>
#include <optional>

namespace perftest {

// An outage needs this many losses in a row. Pings are a timeout apart, so one event loses fewer of
// them, and they have a lower threshold.
inline constexpr std::uint64_t fewest_messages_for_outage = 8;
inline constexpr std::uint64_t fewest_pings_for_outage = 2;
// A run of losses less likely than this is not put down to chance.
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

// The most recent confirmation that a sender's messages were arriving.
struct LastArrival {
  std::uint64_t arrived = 0;  // This many messages had arrived by then.
  std::uint64_t sent = 0;     // This many messages had been sent by then.
  double seconds = 0;         // This is counted from the first post.

  // Returns when the path died, or nothing if the losses since could be chance.
  [[nodiscard]] std::optional<double> outage_time(
      std::uint64_t sent_in_all, std::uint64_t fewest = fewest_messages_for_outage) const {
    return is_outage(arrived, sent, sent_in_all - sent, fewest) ? std::optional(seconds)
                                                                : std::nullopt;
  }
};

}  // namespace perftest
