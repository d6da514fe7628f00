#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>

namespace perftest {

// What a loop tells the peer's while it runs. Under --verify, the first two are how many messages
// have been written and checked on every lane. In another unreliable stream they are how many have
// left and arrived in all.
struct Credits {
  std::uint64_t produced = 0;
  std::uint64_t checked = 0;
  // The sender may send up to this count. 0 if the receiver does not say.
  std::uint64_t allowed = 0;
  // The target of plain UC writes numbers its requests for closing writes, and the sender says
  // which it has answered.
  std::uint64_t closing_asked = 0;
  std::uint64_t closing_sent = 0;

  friend bool operator==(Credits, Credits) = default;
};

// What a timed loop and the watchdog tell each other, with no lock and no system call. No two share
// a pair of cache lines.
class alignas(128) Progress {
 public:
  // A stream's two halves each show their messages so far.
  void show_sent(std::uint64_t messages) { sent_.store(messages, relaxed); }
  void show_received(std::uint64_t messages) { received_.store(messages, relaxed); }
  // A latency loop shows the count that it keeps anyway: what is left of its phase.
  void begin_phase(std::uint64_t count) {
    phase_ends_at_.store(phase_ends_at_.load(relaxed) - left_.load(relaxed) + count, relaxed);
    show_left(count);
  }
  void show_left(std::uint64_t count) { left_.store(count, relaxed); }
  // All of those, in this round. As a phase begins it may be nonsense for an instant.
  [[nodiscard]] std::uint64_t messages() const {
    return sent_.load(relaxed) + received_.load(relaxed) + phase_ends_at_.load(relaxed) -
           left_.load(relaxed);
  }

  [[nodiscard]] static bool makes_sense(std::uint64_t messages) {
    return messages < std::uint64_t{1} << 48U;
  }

  // For the loop's thread alone: how often a stream found nothing to do.
  void count_empty_polls(std::uint64_t polls) { empty_polls_ += polls; }
  [[nodiscard]] std::uint64_t empty_polls() const { return empty_polls_; }

  // The same: the time for which it was off its CPU.
  std::chrono::nanoseconds absent{};

  void begin_round() {
    sent_ = received_ = phase_ends_at_ = left_ = empty_polls_ = 0;
    produced_ = checked_ = allowed_ = closing_asked_ = closing_sent_ = 0;
    needs_quick_credits = false;
  }

  void show_produced(std::uint64_t each) { produced_.store(each, std::memory_order_release); }
  void show_checked(std::uint64_t each) { checked_.store(each, std::memory_order_release); }
  void show_allowed(std::uint64_t messages) { allowed_.store(messages, std::memory_order_release); }
  void show_closing_asked(std::uint64_t number) { closing_asked_ = number; }
  void show_closing_sent(std::uint64_t number) { closing_sent_ = number; }
  [[nodiscard]] Credits credits() const {
    return {produced_, checked_, allowed_, closing_asked_, closing_sent_};
  }
  // A sender is waiting on these credits, so the watchdog carries them thousands of times a second.
  std::atomic<bool> needs_quick_credits = false;
  void set_peer_credits(Credits credits) {
    peer_produced_ = credits.produced;
    peer_checked_ = credits.checked;
    peer_allowed_ = credits.allowed;
    peer_closing_asked_ = credits.closing_asked;
    peer_closing_sent_ = credits.closing_sent;
  }
  [[nodiscard]] Credits peer_credits() const {
    return {peer_produced_, peer_checked_, peer_allowed_, peer_closing_asked_, peer_closing_sent_};
  }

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
  std::atomic<std::uint64_t> produced_ = 0;
  std::atomic<std::uint64_t> checked_ = 0;
  std::atomic<std::uint64_t> allowed_ = 0;
  std::atomic<std::uint64_t> closing_asked_ = 0;
  std::atomic<std::uint64_t> closing_sent_ = 0;
  std::atomic<std::uint64_t> peer_allowed_ = 0;
  std::atomic<std::uint64_t> peer_closing_asked_ = 0;
  std::atomic<std::uint64_t> peer_closing_sent_ = 0;
  std::atomic<std::uint64_t> peer_produced_ = 0;
  std::atomic<std::uint64_t> peer_checked_ = 0;

  std::atomic<std::uint64_t> peer_sent_ = still_sending;
};

inline constexpr std::uint32_t most_threads = 256;

// One for each traffic thread.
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

  [[nodiscard]] bool need_quick_credits() const {
    return std::ranges::any_of(
        each(), [](const Progress& progress) { return progress.needs_quick_credits.load(); });
  }

  // The watchdog then carries them to the peer.
  std::atomic<bool> trade_credits = false;

 private:
  std::atomic<std::size_t> used_ = 1;
  std::array<Progress, most_threads> all_;
};

}  // namespace perftest
