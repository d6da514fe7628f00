#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <utility>

namespace perftest {

// What a loop tells the peer's loop while it runs, over the control connection.
struct Credits {
  // With --verify, these count the slots that have been filled, and checked, on every QP.
  std::uint64_t produced = 0;
  std::uint64_t consumed = 0;
  // In other unreliable streams, these count all the messages that have left, and arrived.
  std::uint64_t departed = 0;
  std::uint64_t arrived = 0;
  // The sender may send up to this count. It is 0 if the receiver does not say.
  std::uint64_t allowed = 0;
  // The target of plain UC writes numbers its requests for closing writes, and the sender says
  // which it has answered.
  std::uint64_t closing_asked = 0;
  std::uint64_t closing_sent = 0;
  // A sender that has heard of no arrival lately sets the first to 1. Its receiver then empties its
  // queue, and answers with its count plus 1.
  std::uint64_t drain_asked = 0;
  std::uint64_t drained_at = 0;

  friend bool operator==(Credits, Credits) = default;
};

using CreditField = std::uint64_t Credits::*;

// Each has this name in the control protocol.
inline constexpr auto credit_fields = std::to_array<std::pair<const char*, CreditField>>({
    {"produced", &Credits::produced},
    {"consumed", &Credits::consumed},
    {"departed", &Credits::departed},
    {"arrived", &Credits::arrived},
    {"allowed", &Credits::allowed},
    {"closing_asked", &Credits::closing_asked},
    {"closing_sent", &Credits::closing_sent},
    {"drain_asked", &Credits::drain_asked},
    {"drained_at", &Credits::drained_at},
});

// The state that a timed loop shares with the watchdog, with no lock and no system call. The
// alignment keeps two instances off the same pair of cache lines.
class alignas(128) Progress {
 public:
  // The sending and receiving halves of a stream each publish their message count.
  void show_sent(std::uint64_t messages) { sent_.store(messages, relaxed); }
  void show_received(std::uint64_t messages) { received_.store(messages, relaxed); }
  // A ping-pong publishes how many messages are left in its phase, since it tracks that anyway.
  void begin_phase(std::uint64_t count) {
    phase_ends_at_.store(phase_ends_at_.load(relaxed) - left_.load(relaxed) + count, relaxed);
    show_left(count);
  }
  void show_left(std::uint64_t count) { left_.store(count, relaxed); }

  // Returns this round's message count. It may be wrong for an instant as a phase begins.
  [[nodiscard]] std::uint64_t messages() const {
    return sent_.load(relaxed) + received_.load(relaxed) + phase_ends_at_.load(relaxed) -
           left_.load(relaxed);
  }
  // Returns the message count of all rounds. It may be too low for an instant as a round begins.
  [[nodiscard]] std::uint64_t messages_in_all_rounds() const {
    const std::uint64_t earlier = earlier_;
    return earlier + messages();
  }
  [[nodiscard]] static bool makes_sense(std::uint64_t messages) {
    return messages < std::uint64_t{1} << 48U;
  }

  // How often a stream found nothing to do. Only the loop's thread writes it.
  void count_empty_polls(std::uint64_t polls) { empty_polls_ += polls; }
  [[nodiscard]] std::uint64_t empty_polls() const { return empty_polls_; }

  // The time for which this thread was descheduled. Only the loop's thread writes it.
  std::chrono::nanoseconds off_cpu{};

  void begin_round() {
    const std::uint64_t ended = messages();
    sent_ = received_ = phase_ends_at_ = left_ = empty_polls_ = 0;
    earlier_ += ended;
    for (const auto& [name, field] : credit_fields) show(field, 0);
    needs_quick_credits = false;
  }

  void show(CreditField field, std::uint64_t count) { store(own_.*field, count); }
  [[nodiscard]] std::uint64_t peer(CreditField field) const { return load(peers_.*field); }

  // The watchdog exchanges credits with the peer through `credits` and `set_peer_credits`.
  [[nodiscard]] Credits credits() const {
    Credits credits;
    for (const auto& [name, field] : credit_fields) credits.*field = load(own_.*field);
    return credits;
  }
  void set_peer_credits(const Credits& credits) {
    for (const auto& [name, field] : credit_fields) store(peers_.*field, credits.*field);
  }
  // A sender is waiting on the credits, so the watchdog carries them thousands of times a second.
  std::atomic<bool> needs_quick_credits = false;

  // Records that the peer has stopped sending in this round, and how many messages it sent.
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

  static void store(std::uint64_t& field, std::uint64_t count) {
    std::atomic_ref(field).store(count, std::memory_order_release);
  }
  static std::uint64_t load(std::uint64_t& field) {
    return std::atomic_ref(field).load(std::memory_order_acquire);
  }

  std::atomic<std::uint64_t> sent_ = 0;
  std::atomic<std::uint64_t> received_ = 0;
  std::atomic<std::uint64_t> phase_ends_at_ = 0;
  std::atomic<std::uint64_t> left_ = 0;
  std::atomic<std::uint64_t> earlier_ = 0;
  std::uint64_t empty_polls_ = 0;
  // These are mutable because std::atomic_ref cannot refer to a constant.
  alignas(std::atomic_ref<std::uint64_t>::required_alignment) mutable Credits own_;
  mutable Credits peers_;
  std::atomic<std::uint64_t> peer_sent_ = still_sending;
};

inline constexpr std::uint32_t most_threads = 256;

// Holds one Progress for each traffic thread.
class ProgressSet {
 public:
  void use(std::size_t threads) { used_ = threads; }
  [[nodiscard]] std::span<Progress> each() { return std::span(all_).first(used_); }
  [[nodiscard]] std::span<const Progress> each() const { return std::span(all_).first(used_); }

  [[nodiscard]] std::uint64_t messages() const {
    std::uint64_t sum = 0;
    for (const Progress& progress : each()) sum += progress.messages();
    return sum;
  }

  [[nodiscard]] std::uint64_t messages_in_all_rounds() const {
    std::uint64_t sum = 0;
    for (const Progress& progress : each()) sum += progress.messages_in_all_rounds();
    return sum;
  }

  [[nodiscard]] bool need_quick_credits() const {
    return std::ranges::any_of(
        each(), [](const Progress& progress) { return progress.needs_quick_credits.load(); });
  }

  // If this is set, the watchdog carries the credits to the peer.
  std::atomic<bool> carries_credits = false;

 private:
  std::atomic<std::size_t> used_ = 1;
  std::array<Progress, most_threads> all_;
};

}  // namespace perftest
