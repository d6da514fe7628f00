#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <optional>

#include "engine/receive_pool.h"
#include "engine/stream/receive_credits.h"
#include "engine/stream/receiver.h"
#include "engine/verify/receive_verifier.h"

namespace perftest {

// Receives a stream on connected or datagram QPs, whose end the control connection tells. It is
// also the target of writes, reads and atomics that are verified, or that need this side to poll.
template <Queue Q>
class QpReceiver final : public Receiver {
 public:
  // Each of these is null unless the round has it.
  struct Parts {
    ReceivePool<Q>* pool = nullptr;
    CounterLink* link = nullptr;
    ReceiveCredits* credits = nullptr;
    ReceiveVerifier* verifier = nullptr;
  };

  QpReceiver(Q& queue, const LoopContext& context, const StreamConfig& config, Parts parts)
      : Receiver(context, config),
        queue_(&queue),
        parts_(parts),
        is_plain_(parts.pool != nullptr && parts.link == nullptr && parts.verifier == nullptr),
        // The sender's last completions may need this side to go on polling.
        expected_(config.timing || parts.verifier != nullptr || Q::target_needs_progress
                      ? no_limit
                      : config.iterations * queue.buffers().size()) {
    if (parts.pool == nullptr) return;
    if (config.counts_ports)
      meter_.tell_ports_apart([pool = parts.pool] { return pool->arrived_on_second_half(); });
    parts.pool->prime(config.receive, config.addresses, config.message.bytes);
  }

  // A path that is dead at first then counts against the rate. Upstream does not say when it
  // starts.
  void expect_from(Ticks start) override {
    if (config_.timing && config_.role.peer == PeerKind::perftest_ng) meter_.begin(start);
  }

  bool step() override {
    if (is_plain_) [[likely]]
      return take_arrivals(
          [this](const RecvDone& done) { return parts_.pool->belongs_to_round(done); });
    return step_in_general();
  }

  void idle(Ticks now) override {
    report_silence(now, arrived_);
    if (is_finished_) return;
    const auto peer_sent = context_.progress->peer_sent();
    if (parts_.pool != nullptr) {
      if (!config_.role.sends && arrived_ > 0 && !peer_sent)
        context_.series->observe(now, arrived_);
      if (config_.timing &&
          meter_.silent({.time = now, .messages = arrived_}, peer_sent.has_value()))
        is_finished_ = ends_by_own_clock_ && meter_.is_over(now);
    }
    if (parts_.verifier != nullptr) {
      parts_.verifier->idle(now);
      is_finished_ = peer_sent && parts_.verifier->has_accounted_for(*peer_sent);
    } else if (peer_sent) {
      await_stragglers(now, *peer_sent);
    }
  }

  void conclude() override {
    if (parts_.verifier != nullptr)
      parts_.verifier->check_sums(context_.progress->peer_sent().value_or(0));
  }

  // The target of reliable writes has no count that the sender lacks.
  void add_to(SideCounts& counts, Ticks origin) const override {
    if (parts_.pool != nullptr)
      counts.received = {
          .total = arrived_, .span = meter_.span(origin), .backlog = meter_.backlog()};
    else if (parts_.verifier != nullptr && !config_.reliable)
      counts.received = {.total = parts_.verifier->delivered()};
  }

 private:
  // `counts` says whether an arrival is a message of this round.
  [[gnu::always_inline]] bool take_arrivals(const auto& counts) {
    std::optional<Ticks> now;
    const std::uint32_t polled = queue_->poll_recv(config_.poll_batch, [&](RecvDone done) {
      if (!now) [[unlikely]]
        now = context_.clock->now();
      if (counts(done)) ++arrived_;
      parts_.pool->replace(done.id);
    });
    if (!now) {
      meter_.found_nothing(arrived_);
      return false;
    }
    const bool has_emptied_queue = polled < config_.poll_batch;
    meter_.found({.time = *now, .messages = arrived_}, has_emptied_queue);
    report_arrivals(*now, has_emptied_queue, arrived_);
    context_.progress->show_received(arrived_);
    if (!config_.role.sends) context_.series->observe(*now, arrived_);
    quiet_since_.reset();
    is_finished_ = arrived_ >= expected_ || (ends_by_own_clock_ && meter_.is_over(*now));
    return true;
  }

  // The credits are written only after the poll, by when its receives have been replaced.
  [[gnu::noinline]] bool step_in_general() {
    bool is_busy = false;
    if (parts_.pool != nullptr) {
      is_busy = take_arrivals([this](const RecvDone& done) {
        const std::uint32_t qp = ReceivePool<Q>::qp_of(done.id);
        if (parts_.credits != nullptr) parts_.credits->count_arrival(qp);
        return parts_.verifier != nullptr
                   ? parts_.verifier->take(done, qp, parts_.pool->address_of(done.id))
                   : parts_.pool->belongs_to_round(done);
      });
    } else {
      queue_->progress();
      // An endless round has no end to wait for, and the sender's steps go on polling.
      if (config_.endless && config_.role.sends) is_finished_ = true;
    }
    if (parts_.verifier != nullptr) is_busy = parts_.verifier->step() || is_busy;
    if (parts_.link != nullptr) parts_.link->flush();
    return is_busy;
  }

  void await_stragglers(Ticks now, std::uint64_t peer_sent) {
    const bool all_will_come = !config_.timing || !config_.reliable || config_.send.drains;
    if (parts_.pool == nullptr || !all_will_come || arrived_ >= peer_sent) {
      is_finished_ = true;
      return;
    }
    const Ticks running = running_.at(now);
    if (!quiet_since_) quiet_since_ = running;
    if (running < *quiet_since_ + context_.clock->rate().ticks(config_.straggler_time())) return;
    if (config_.reliable)
      throw Error(fmt::format("the peer ended after {} of {} messages", arrived_,
                              expected_ == no_limit ? peer_sent : expected_),
                  {}, "give the same --iters (-n) and --qp (-q) on both sides");
    is_finished_ = true;
  }

  Q* queue_;
  Parts parts_;
  bool is_plain_;
  std::uint64_t expected_;
  std::uint64_t arrived_ = 0;
  std::optional<Ticks> quiet_since_;
};

}  // namespace perftest
