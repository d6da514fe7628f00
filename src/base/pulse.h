#pragma once

#include <atomic>
#include <cstdint>
#include <limits>
#include <optional>

namespace perftest {

// What a timed loop and the watchdog tell each other, with no lock and no system call.
class Pulse {
 public:
  // A stream's two halves each show their messages so far.
  void show_sent(std::uint64_t messages) { sent_.store(messages, relaxed); }
  void show_received(std::uint64_t messages) { received_.store(messages, relaxed); }
  // A latency loop shows the count that it keeps anyway: what is left of its phase.
  void begin_phase(std::uint64_t round_trips) {
    phase_ends_at_.store(phase_ends_at_.load(relaxed) - left_.load(relaxed) + round_trips, relaxed);
    show_left(round_trips);
  }
  void show_left(std::uint64_t round_trips) { left_.store(round_trips, relaxed); }
  // All of those, in this round. As a phase begins it may be nonsense for an instant.
  [[nodiscard]] std::uint64_t messages() const {
    return sent_.load(relaxed) + received_.load(relaxed) + phase_ends_at_.load(relaxed) -
           left_.load(relaxed);
  }

  // For the loop's thread alone: how often a stream found nothing to do.
  void count_empty_polls(std::uint64_t polls) { empty_polls_ += polls; }
  [[nodiscard]] std::uint64_t empty_polls() const { return empty_polls_; }

  void begin_round() { sent_ = received_ = phase_ends_at_ = left_ = empty_polls_ = 0; }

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

  static constexpr auto relaxed = std::memory_order_relaxed;

  std::atomic<std::uint64_t> sent_ = 0;
  std::atomic<std::uint64_t> received_ = 0;
  std::atomic<std::uint64_t> phase_ends_at_ = 0;
  std::atomic<std::uint64_t> left_ = 0;
  std::uint64_t empty_polls_ = 0;
  std::atomic<std::uint64_t> peer_sent_ = still_sending;
};

}  // namespace perftest
