#pragma once

#include <atomic>
#include <cstdint>
#include <limits>
#include <optional>

namespace perftest {

// What a timed loop and the watchdog tell each other, with no lock and no system call.
class Pulse {
 public:
  // Any value will do that differs from the last.
  void show_progress(std::uint64_t token) { progress_.store(token, std::memory_order_relaxed); }
  [[nodiscard]] std::uint64_t progress() const { return progress_.load(std::memory_order_relaxed); }

  // The peer has stopped sending in this round, after so many messages.
  void set_peer_sent(std::optional<std::uint64_t> messages) {
    peer_sent_ = messages.value_or(still_sending);
  }
  [[nodiscard]] std::optional<std::uint64_t> peer_sent() const {
    const std::uint64_t messages = peer_sent_;
    return messages == still_sending ? std::nullopt : std::optional(messages);
  }

 private:
  static constexpr std::uint64_t still_sending = std::numeric_limits<std::uint64_t>::max();

  std::atomic<std::uint64_t> progress_ = 0;
  std::atomic<std::uint64_t> peer_sent_ = still_sending;
};

}  // namespace perftest
