#pragma once

#include <algorithm>
#include <boost/circular_buffer.hpp>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "engine/stream/receive_credits.h"
#include "engine/stream/send_window.h"
#include "engine/stream/sender.h"
#include "engine/verify/send_verifier.h"
#include "util/units.h"

namespace perftest {

// What may hold a stream's sender back on one QP. Each part is null unless the round has it.
struct QpCredits {
  CounterLink* link = nullptr;
  ReceiveCredits* receives = nullptr;
  SendVerifier* verifier = nullptr;
};

// Keeps the send queue of every QP full. The QPs that have room take turns.
template <Queue Q>
class QpTransmitter final : public Transmitter {
 public:
  QpTransmitter(Q& queue, const StreamConfig& config, std::unique_ptr<SendPayload> payload,
                QpCredits credits)
      : queue_(&queue),
        payload_(std::move(payload)),
        credits_(credits),
        send_(config.send),
        poll_batch_(config.poll_batch),
        has_credits_(credits.receives != nullptr || credits.verifier != nullptr),
        levels_qps_(config.flow_control == FlowControl::verify_reports),
        windows_(queue.buffers().size()),
        ready_(windows_.size()) {
    // soft0 copies as it posts, so a long burst is cut short for a stop to be noticed.
    const std::uint64_t lists =
        16 * mebibyte / std::max<std::uint64_t>(config.message.bytes, kibibyte) / send_.list;
    longest_step_ = std::max<std::uint64_t>(lists, 1) * send_.list;
    if (send_.keeps_step_with_receiver)
      longest_step_ = std::max(poll_batch_ / 2 / send_.list, 1U) * std::uint64_t{send_.list};
    longest_turn_ = send_.pace && windows_.size() > 1 ? send_.list : longest_step_;
    for (std::uint32_t qp = 0; qp < windows_.size(); ++qp) {
      windows_[qp] = {.qp = qp,
                      .until_signal = send_.signal_every,
                      .room = send_.depth,
                      .end = config.timing ? no_limit : config.iterations};
      offer_turn(windows_[qp]);
    }
  }

  // While posting is what limits each step, every completion is taken. Otherwise a device that
  // completes as it posts would leave most of a short round's messages uncounted.
  std::uint64_t collect() override {
    std::uint64_t messages = 0;
    while (poll(messages) != 0 && step_was_full_) {
    }
    return send_.counts_when_checked ? credits_.verifier->newly_checked() : messages;
  }

  std::uint64_t post(Allowance allowance) override {
    const std::uint64_t most = std::min(allowance.messages, longest_step_);
    std::uint64_t left = most;
    for (std::size_t blocked = 0; left != 0 && blocked < ready_.size();) {
      SendWindow& window = *ready_.front();
      ready_.pop_front();
      window.is_ready = false;
      const std::uint64_t posted = take_turn(window, left);
      left -= posted;
      offer_turn(window);
      blocked = posted == 0 && window.is_ready ? blocked + 1 : 0;
    }
    step_was_full_ = most - left == longest_step_;
    if (has_credits_) [[unlikely]]
      give_credits();
    return most - left;
  }

  // A drained QP ends with a signalled message. Where one count must stand for all the QPs, they
  // end level.
  void close() override {
    const std::uint64_t level = std::ranges::max(windows_, {}, &SendWindow::posted).posted;
    for (SendWindow& window : windows_) {
      const bool has_open_group = send_.drains && window.until_signal != send_.signal_every;
      window.end = levels_qps_ ? level : window.posted + (has_open_group ? 1 : 0);
      offer_turn(window);
    }
    if (credits_.verifier != nullptr) credits_.verifier->idle();
  }

  void idle(Ticks /*now*/) override {
    if (credits_.verifier != nullptr) credits_.verifier->idle();
  }

  [[nodiscard]] bool has_posted_all() const override {
    return std::ranges::all_of(windows_,
                               [](const SendWindow& each) { return each.posted == each.end; }) &&
           (credits_.verifier == nullptr || credits_.verifier->has_told_all());
  }

  [[nodiscard]] bool awaits_completion() const override {
    return std::ranges::any_of(windows_, [&](const SendWindow& window) {
      return send_.depth - window.room >= send_.signal_every;
    });
  }

  [[nodiscard]] bool waits_without_event() const override {
    return ((has_credits_ || Q::Send::may_be_busy) && !ready_.empty()) || send_.counts_when_checked;
  }

  [[nodiscard]] std::vector<std::uint64_t> posted_by_qp() const override {
    std::vector<std::uint64_t> each;
    if (windows_.size() > 1)
      for (const SendWindow& window : windows_) each.push_back(window.posted);
    return each;
  }

  [[nodiscard]] std::uint64_t completed_on_second_half() const override {
    std::uint64_t completed = 0;
    for (const SendWindow& window : std::span(windows_).subspan(windows_.size() / 2))
      completed += window.posted - (send_.depth - window.room);
    return completed;
  }

 private:
  // Neighbouring completions mostly have one id, and are credited together.
  [[gnu::always_inline]] std::uint32_t poll(std::uint64_t& messages) {
    std::uint64_t id = 0;
    std::uint64_t times = 0;
    const std::uint32_t polled = queue_->poll_send(poll_batch_, [&](SendDone done) {
      if (done.id != id) [[unlikely]] {
        if (times != 0) messages += credit(id, std::exchange(times, 0));
        id = done.id;
      }
      ++times;
    });
    if (polled != 0) messages += credit(id, times);
    return polled;
  }

  [[gnu::always_inline]] std::uint64_t credit(std::uint64_t id, std::uint64_t times) {
    std::uint64_t messages = (id >> 32U) * times;
    if (has_credits_) [[unlikely]] {
      if (CounterLink::is_own(id)) {
        credits_.link->completed(id, times);
        return 0;
      }
      if (credits_.verifier != nullptr) messages = credits_.verifier->completed(id, times);
    }
    SendWindow& window = windows_[static_cast<std::uint32_t>(id)];
    window.room += messages;
    offer_turn(window);
    return messages;
  }

  // Only whole lists are posted, apart from a QP's last one.
  [[nodiscard, gnu::always_inline]] std::uint64_t in_whole_lists(const SendWindow& window,
                                                                 std::uint64_t count) const {
    if (window.end - window.posted <= count) return window.end - window.posted;
    if (send_.list == 1) return count;
    return count - std::min(count, (window.posted + count) % send_.list);
  }

  [[gnu::always_inline]] void offer_turn(SendWindow& window) {
    if (window.is_ready || window.room == 0 || in_whole_lists(window, window.room) == 0) return;
    window.is_ready = true;
    ready_.push_back(&window);
  }

  [[gnu::always_inline]] std::uint64_t take_turn(SendWindow& window, std::uint64_t most) {
    std::uint64_t count = std::min({window.room, most, longest_turn_});
    if (has_credits_) [[unlikely]]
      count = std::min(count, credits_.verifier != nullptr
                                  ? credits_.verifier->credit(window.qp, window.posted)
                                  : credits_.receives->credit(window.qp, window.posted));
    count = in_whole_lists(window, count);
    if (count == 0) return 0;
    count = payload_->post(window, count);
    window.room -= count;
    window.posted += count;
    return count;
  }

  void give_credits() const {
    if (credits_.verifier != nullptr) credits_.verifier->publish();
    if (credits_.link != nullptr) credits_.link->flush();
  }

  Q* queue_;
  std::unique_ptr<SendPayload> payload_;
  QpCredits credits_;
  SendConfig send_;
  std::uint32_t poll_batch_;
  bool has_credits_;
  bool levels_qps_;
  bool step_was_full_ = false;
  std::uint64_t longest_step_ = 0;
  std::uint64_t longest_turn_ = 0;
  std::vector<SendWindow> windows_;
  boost::circular_buffer<SendWindow*> ready_;
};

}  // namespace perftest
