#pragma once

#include <atomic>
#include <boost/core/noncopyable.hpp>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "engine/loop.h"
#include "engine/receive_pool.h"
#include "engine/stream_config.h"
#include "util/mapping.h"

namespace perftest {

// The round trips that a `PingPongLoop` can time on a queue.

// What an exchange is made from.
template <Queue Q>
struct ExchangeQueue {
  Q* queue;
  ReceivePool<Q>* receives;
};

// Posts signalled messages on the first QP, one at a time.
template <Queue Q, SendQueue S>
class SingleSender {
 protected:
  SingleSender(Q& queue, const LoopContext& context, const StreamConfig& config)
      : send_queue_(queue, 0, config.message),
        op_{.local = queue.buffers().front().send,
            .remote = queue.buffers().front().remote,
            .bytes = config.message.bytes,
            .operand = config.message.operation == Operation::fetch_add ? 1U : 0U},
        queue_(&queue),
        stop_(context.stop) {
    send_queue_.set_id(0);
    send_queue_.set_signalled(true);
  }

  [[gnu::always_inline]] void post(const SendOp& op) {
    while (!post_one(send_queue_, op) && !stop_->raised()) queue_->progress();
  }
  [[nodiscard, gnu::always_inline]] bool has_completed() {
    return queue_->poll_send(1, [](SendDone /*done*/) {}) != 0;
  }

  S send_queue_;
  SendOp op_;
  Q* queue_;
  const Stop* stop_;
};

// The completion of a read or an atomic is its answer. `Walks` is for --buffer-size.
template <Queue Q, SendQueue S, bool Walks = false>
class ReadOrAtomic : SingleSender<Q, S> {
 public:
  static constexpr bool is_ping_pong = false;

  ReadOrAtomic(ExchangeQueue<Q> owner, const LoopContext& context, const StreamConfig& config)
      : SingleSender<Q, S>(*owner.queue, context, config),
        addresses_(config.addresses),
        next_(this->op_) {
    if (Walks) advance();
  }

  // The next addresses are worked out while the message is in flight.
  void send() {
    this->post(Walks ? next_ : this->op_);
    if (Walks) advance();
  }
  [[nodiscard]] bool sent() const { return true; }
  [[nodiscard]] bool answered() { return this->has_completed(); }
  void give_up() {}
  [[nodiscard]] bool in_sequence() const { return true; }

 private:
  void advance() {
    const std::uint64_t offset = addresses_.offset_of(number_++);
    next_.local = this->op_.local + offset;
    next_.remote = this->op_.remote + offset;
  }

  AddressPattern addresses_;
  SendOp next_;
  std::uint64_t number_ = 0;
};

// Both ping-pongs number their messages in one byte. The leader counts, and the responder echoes.
template <Queue Q, SendQueue S>
class NumberedPing : protected SingleSender<Q, S> {
 public:
  static constexpr bool is_ping_pong = true;

  [[nodiscard]] bool sent() {
    if (in_flight_) in_flight_ = !this->has_completed();
    return !in_flight_;
  }

  // Skipping a number tells the responder that its wait was not for a round trip.
  void give_up() {
    has_given_up_ = true;
    ++number_;
    if (static_cast<std::uint8_t>(number_ + 1) == incoming()) ++number_;
  }

  [[nodiscard]] bool in_sequence() const { return in_sequence_; }

 protected:
  // The number is at `offset` in each message.
  NumberedPing(Q& queue, const LoopContext& context, const StreamConfig& config,
               std::uint32_t offset)
      : SingleSender<Q, S>(queue, context, config),
        outgoing_(pointer_to<std::uint8_t>(queue.buffers().front().send + offset)),
        incoming_(pointer_to<std::uint8_t>(queue.buffers().front().recv + offset)),
        leads_(config.role.leads) {
    // An earlier round left its last number here. But upstream may have sent its first already.
    if (config.role.peer == PeerKind::perftest_ng && !config.has_gpu) *incoming_ = 0;
  }

  void post_next() {
    if (leads_) ++number_;
    *outgoing_ = number_;
    this->post(this->op_);
    in_flight_ = true;
  }

  // Whether the number that has arrived is the awaited answer, or a new ping.
  [[nodiscard]] bool accept() {
    const std::uint8_t arrived = incoming();
    if (leads_) return arrived == number_;
    if (arrived == number_) return false;
    in_sequence_ = arrived == static_cast<std::uint8_t>(number_ + 1);
    number_ = arrived;
    return true;
  }

  void leave_payload_unchanged() { outgoing_ = &unsent_number_; }

  // Before the first timeout no stale answer can exist, so its number need not be checked.
  [[nodiscard]] bool trusts_any_answer() const { return leads_ && !has_given_up_; }

 private:
  [[nodiscard]] std::uint8_t incoming() const {
    return std::atomic_ref(*incoming_).load(std::memory_order_acquire);
  }

  std::uint8_t* outgoing_;
  std::uint8_t* incoming_;
  std::uint8_t number_ = 0;
  std::uint8_t unsent_number_ = 0;
  bool leads_;
  bool in_flight_ = false;
  bool has_given_up_ = false;
  bool in_sequence_ = true;
};

// Each side watches the last byte of its buffer, as in upstream perftest.
template <Queue Q, SendQueue S>
class WritePingPong : public NumberedPing<Q, S> {
 public:
  WritePingPong(ExchangeQueue<Q> owner, const LoopContext& context, const StreamConfig& config)
      : NumberedPing<Q, S>(*owner.queue, context, config, config.message.bytes - 1) {}

  void send() { this->post_next(); }
  [[nodiscard]] bool answered() {
    if constexpr (Q::target_needs_progress) this->queue_->progress();
    return this->sent() && this->accept();
  }
};

// This is for sends, and for writes with immediate data. The payload is read only where a message
// can be lost and the peer numbers its own.
template <Queue Q, SendQueue S>
class SendPingPong : public NumberedPing<Q, S>, boost::noncopyable {
 public:
  SendPingPong(ExchangeQueue<Q> owner, const LoopContext& context, const StreamConfig& config)
      : NumberedPing<Q, S>(*owner.queue, context, config, 0),
        receives_(owner.receives),
        is_numbered_(!config.reliable && config.role.peer == PeerKind::perftest_ng &&
                     !config.has_gpu) {
    if (!is_numbered_) this->leave_payload_unchanged();
    receives_->prime(config.receive, {}, config.message.bytes);
  }
  ~SendPingPong() {
    if (owes_receive_) receives_->release(arrival_.id);
  }

  // The receive is replaced while the message is in flight.
  void send() {
    this->post_next();
    if (std::exchange(owes_receive_, false)) receives_->replace(arrival_.id);
  }

  [[nodiscard]] bool answered() {
    if (!this->sent() ||
        this->queue_->poll_recv(1, [this](RecvDone done) { arrival_ = done; }) == 0)
      return false;
    owes_receive_ = receives_->belongs_to_round(arrival_) &&
                    (!is_numbered_ || this->trusts_any_answer() || this->accept());
    if (!owes_receive_) [[unlikely]]
      discard();
    return owes_receive_;
  }

 private:
  [[gnu::noinline]] void discard() { receives_->replace(arrival_.id); }

  ReceivePool<Q>* receives_;
  RecvDone arrival_;
  bool is_numbered_;
  bool owes_receive_ = false;
};

// A `SendPingPong` in the fewest instructions, for a back end that has `ShortPings`.
template <Queue Q, ShortPings P>
class ShortPingPong : boost::noncopyable {
 public:
  static constexpr bool is_ping_pong = true;

  ShortPingPong(ExchangeQueue<Q> owner, const LoopContext& context, const StreamConfig& config)
      : pings_(*owner.queue, config.message),
        bytes_(config.message.bytes),
        receives_(owner.receives),
        stop_(context.stop) {
    receives_->prime(config.receive, {}, bytes_);
    renewals_ = receives_->take_over();
  }
  ~ShortPingPong() {
    if (owes_receive_) drop_receive();
    receives_->hand_back(renewals_, dropped_);
  }

  // The receive is replaced while the message is in flight.
  [[gnu::always_inline]] void send() {
    if (!pings_.post()) [[unlikely]]
      post_again();
    if (!owes_receive_) [[unlikely]]
      return;
    owes_receive_ = false;
    if (renewals_ == 0) [[unlikely]] {
      drop_receive();
      return;
    }
    --renewals_;
    pings_.renew_receive();
  }

  [[nodiscard, gnu::always_inline]] bool answered() {
    if (!pings_.has_arrival()) return false;
    owes_receive_ = true;
    if (pings_.arrived_bytes() != bytes_) [[unlikely]]
      fail_message_size(pings_.arrived_bytes(), bytes_);
    return true;
  }

  [[nodiscard]] bool sent() const { return true; }
  void give_up() {}
  [[nodiscard]] bool in_sequence() const { return true; }

 private:
  [[gnu::noinline]] void post_again() {
    while (!stop_->raised() && !pings_.post()) {
    }
  }

  void drop_receive() {
    pings_.drop_receive();
    ++dropped_;
  }

  P pings_;
  std::uint32_t bytes_;
  bool owes_receive_ = false;
  std::uint64_t renewals_ = 0;
  std::uint32_t dropped_ = 0;
  ReceivePool<Q>* receives_;
  const Stop* stop_;
};

}  // namespace perftest
