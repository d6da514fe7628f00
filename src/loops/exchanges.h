#pragma once

#include <atomic>
#include <cstdint>

#include "loops/traffic.h"

// The three kinds of round trip that a latency loop times. None of them waits:
//   send()        posts this side's next message;
//   sent()        is true once that has completed;
//   answered()    is true, once, when the peer's next message has come as well;
//   give_up()     forgets a ping, so that a late answer is not taken for the next one's;
//   in_sequence() is false, at the responder, for the first ping after one that was given up.
// Those in raw/ have two more, in place of give_up():
//   await()       waits for the answer, and judges loss and the end of the run;
//   sampled()     hears of each sample that is measured.
namespace perftest {

// A read or an atomic operation: its completion is the answer.
template <class Poster>
class ReadOrAtomic {
 public:
  static constexpr bool can_lose = false;

  ReadOrAtomic(const LoopContext& context, const StreamConfig& round)
      : poster_(context.lanes->qps.front(), round.message), completions_(context.lanes->send_cq) {}

  void send() { poster_.post(0); }
  [[nodiscard]] bool sent() const { return true; }
  [[nodiscard]] bool answered() { return poll_one(completions_, completion_); }
  void give_up() {}
  [[nodiscard]] bool in_sequence() const { return true; }

 private:
  Poster poster_;
  ibv_cq* completions_;
  ibv_wc completion_{};
};

// What the two ping-pongs share: one signalled message at a time, numbered in one byte. The leader
// counts, and the responder echoes.
template <class Poster>
class PingPong {
 public:
  static constexpr bool can_lose = true;

  [[nodiscard]] bool sent() {
    if (in_flight_) in_flight_ = !poll_one(completions_, completion_);
    return !in_flight_;
  }

  // A number is skipped, which tells the responder that it waited for no round trip.
  void give_up() {
    gave_up_ = true;
    ++number_;
    if (static_cast<std::uint8_t>(number_ + 1) == incoming()) ++number_;
  }

  [[nodiscard]] bool in_sequence() const { return in_sequence_; }

 protected:
  PingPong(const LoopContext& context, const StreamConfig& round, std::uint32_t sent_at,
           std::uint32_t lands_at)
      : poster_(context.lanes->qps.front(), round.message),
        completions_(context.lanes->send_cq),
        outgoing_(pointer_to<std::uint8_t>(context.lanes->qps.front().send_buf + sent_at)),
        incoming_(pointer_to<std::uint8_t>(context.lanes->qps.front().recv_buf + lands_at)),
        leads_(round.role.leads) {
    // An earlier round of this size left its last number. perftest may have sent its first already.
    if (round.role.peer == PeerKind::perftest_ng && !round.has_gpu) *incoming_ = 0;
  }

  void post() {
    if (leads_) ++number_;
    *outgoing_ = number_;
    poster_.post(0);
    in_flight_ = true;
  }

  [[nodiscard]] std::uint8_t incoming() const {
    return std::atomic_ref(*incoming_).load(std::memory_order_acquire);
  }

  // Whether the number that has landed is the awaited answer, or a new ping.
  [[nodiscard]] bool accept() {
    const std::uint8_t landed = incoming();
    if (leads_) return landed == number_;
    if (landed == number_) return false;
    in_sequence_ = landed == static_cast<std::uint8_t>(number_ + 1);
    number_ = landed;
    return true;
  }

  // Leaves the payload as it is.
  void send_no_numbers() { outgoing_ = &unsent_number_; }

  // Until then, no answer can be a late one.
  [[nodiscard]] bool trusts_any_answer() const { return leads_ && !gave_up_; }

 private:
  Poster poster_;
  ibv_cq* completions_;
  ibv_wc completion_{};
  std::uint8_t* outgoing_;
  std::uint8_t* incoming_;
  std::uint8_t number_ = 0;
  std::uint8_t unsent_number_ = 0;
  bool leads_;
  bool in_flight_ = false;
  bool gave_up_ = false;
  bool in_sequence_ = true;
};

// Each side watches the last byte of its buffer, as in perftest.
template <class Poster>
class WritePingPong : public PingPong<Poster> {
 public:
  WritePingPong(const LoopContext& context, const StreamConfig& round)
      : PingPong<Poster>(context, round, round.message.bytes - 1, round.message.bytes - 1) {}

  void send() { this->post(); }
  [[nodiscard]] bool answered() { return this->sent() && this->accept(); }
};

// The payload is read only where a message can be lost and the peer numbers its own.
template <class Poster>
class SendPingPong : public PingPong<Poster> {
 public:
  SendPingPong(const LoopContext& context, const StreamConfig& round)
      : PingPong<Poster>(context, round, 0, context.receives->payload_offset()),
        receives_(context.receives),
        arrivals_(context.lanes->recv_cq),
        numbered_(!round.reliable && round.role.peer == PeerKind::perftest_ng && !round.has_gpu) {
    if (!numbered_) this->send_no_numbers();
    receives_->prime(round.message.bytes, {},
                     round.timing ? no_limit : round.iterations + round.added_warm_up);
  }
  SendPingPong(const SendPingPong&) = delete;
  SendPingPong& operator=(const SendPingPong&) = delete;
  ~SendPingPong() {
    if (owes_receive_) receives_->write_off(arrival_);
  }

  // The receive is replaced while the message is in flight.
  void send() {
    this->post();
    if (std::exchange(owes_receive_, false)) receives_->replace(arrival_);
  }

  [[nodiscard]] bool answered() {
    if (!this->sent() || !poll_one(arrivals_, arrival_)) return false;
    owes_receive_ = receives_->belongs_to_round(arrival_) &&
                    (!numbered_ || this->trusts_any_answer() || this->accept());
    if (!owes_receive_) receives_->replace(arrival_);
    return owes_receive_;
  }

 private:
  Receives* receives_;
  ibv_cq* arrivals_;
  ibv_wc arrival_{};
  bool numbered_;
  bool owes_receive_ = false;
};

}  // namespace perftest
