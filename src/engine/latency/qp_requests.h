#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "engine/latency/request_loop.h"
#include "engine/latency/slot_marks.h"
#include "engine/receive_pool.h"
#include "engine/staging.h"
#include "engine/verify/numbered_messages.h"

namespace perftest {

// Requests on one QP. A send or a write comes back from the `Responder` as it went, so checking the
// echo checks both directions.
template <Queue Q>
class QpRequests final : public RequestPayload {
 public:
  // `receives` is null unless the answers take receives.
  QpRequests(Q& queue, ReceivePool<Q>* receives, const LoopContext& context,
             const StreamConfig& config)
      : queue_(&queue),
        receives_(receives),
        clock_(context.clock),
        config_(config),
        send_queue_(queue, 0, config.message),
        buffers_(queue.buffers().front()),
        messages_(config, queue.buffers()),
        marks_(config),
        fetches_(is_fetch(config.message.operation)),
        is_marked_(!fetches_ && receives == nullptr) {
    send_queue_.set_signalled(true);
    if (is_marked_) marks_.clear(buffers_.recv);
    if (receives != nullptr)
      receives->prime(config.receive, config.addresses, config.message.bytes);
  }

  [[nodiscard]] std::uint32_t max_outstanding() const override {
    return std::min(config_.send.depth, config_.slots);
  }
  [[nodiscard]] bool is_quiet() const override { return in_flight_ == 0; }

  [[nodiscard]] bool prepare(std::uint64_t number, Remainder /*remainder*/) override {
    if (in_flight_ >= max_outstanding()) return false;
    op_ = messages_.op_of(0, number);
    op_.immediate = marks_.immediate_for(number);
    prepared_ = number;
    // The target's slots never change, so what was read into this one before must go.
    if (config_.verifies && fetches_) messages_.blank_for_fetch(0, op_.local, op_.bytes);
    if (config_.verifies && !fetches_) write_to(buffers_, op_.local, op_.bytes, pattern_of(number));
    if (is_marked_) marks_.mark(buffers_.send, number);
    send_queue_.set_id(number);
    return true;
  }

  [[nodiscard]] bool post() override {
    if (!post_one(send_queue_, op_)) return false;
    next_ = prepared_ + 1;
    ++in_flight_;
    return true;
  }

  bool collect(AnswerSink& sink) override {
    if (fetches_) return collect_fetched(sink);
    in_flight_ -= queue_->poll_send(16, [](SendDone /*done*/) {});
    return is_marked_ ? collect_marked(sink) : collect_received(sink);
  }

  [[nodiscard]] double answer_age() override {
    if constexpr (requires { queue_->completion_age(); })
      return queue_->completion_age();
    else
      throw Error("--timestamps adapter cannot run", "the device has no completion timestamps");
  }

 private:
  [[nodiscard]] Pattern pattern_of(std::uint64_t number) const {
    return messages_.pattern_of(0, Side::client, number);
  }
  void check(std::uint64_t number, std::uint64_t address, std::uint32_t bytes) const {
    if (config_.verifies)
      check_content(messages_.name_of(0, number), pattern_of(number),
                    read_from(buffers_, address, bytes), bytes);
  }

  bool collect_fetched(AnswerSink& sink) {
    return 0 != queue_->poll_send(1, [&](SendDone done) {
      sink.take_answer(done.id, clock_->now());
      --in_flight_;
      if (config_.verifies)
        messages_.check_fetched(0, done.id, pattern_of(done.id % config_.addresses.places));
    });
  }

  bool collect_marked(AnswerSink& sink) {
    if (in_order_ == next_) return false;
    if constexpr (Q::target_needs_progress) queue_->progress();
    if (config_.verifies) marks_.check(buffers_.recv, messages_.name_of(0, in_order_));
    if (!marks_.has_arrived(buffers_.recv, in_order_)) return false;
    sink.take_answer(in_order_, clock_->now());
    check(in_order_, messages_.received_at(0, in_order_), config_.message.bytes - 1);
    ++in_order_;
    return true;
  }

  bool collect_received(AnswerSink& sink) {
    return 0 != queue_->poll_recv(1, [&](RecvDone done) {
      const Ticks now = clock_->now();
      const std::optional<std::uint64_t> number =
          config_.message.has_immediate ? marks_.number_in(done.immediate, next_) : in_order_++;
      if (number && sink.take_answer(*number, now)) {
        const std::uint32_t bytes = config_.message.bytes;
        if (done.bytes != bytes)
          fail_check(messages_.name_of(0, *number), "its length", bytes, done.bytes);
        const bool is_send = config_.message.operation == Operation::send;
        check(*number, is_send ? receives_->address_of(done.id) : messages_.received_at(0, *number),
              bytes);
      } else if (config_.verifies && config_.reliable) {
        fail_check(messages_.name_of(0, number.value_or(0)), "the times that it came", 1, 2);
      }
      receives_->replace(done.id);
    });
  }

  Q* queue_;
  ReceivePool<Q>* receives_;
  const Clock* clock_;
  StreamConfig config_;
  typename Q::Send send_queue_;
  QpBuffers buffers_;
  NumberedMessages messages_;
  SlotMarks marks_;
  bool fetches_;
  bool is_marked_;
  SendOp op_;
  std::uint64_t prepared_ = 0;
  std::uint32_t in_flight_ = 0;
  std::uint64_t next_ = 0;
  std::uint64_t in_order_ = 0;  // The next answer is to this request, where answers bear no number.
};

// The target of verified reads or atomics runs no loop. It only fills what they will find.
inline void fill_for_requests(const StreamConfig& config, std::span<const QpBuffers> buffers) {
  const NumberedMessages messages(config, buffers);
  if (is_atomic(config.message.operation)) {
    fill_bytes(buffers.front(), buffers.front().recv, config.addresses.span());
    return;
  }
  for (std::uint64_t place = 0; place < config.addresses.places; ++place)
    write_to(buffers.front(), messages.received_at(0, place), config.message.bytes,
             messages.pattern_of(0, Side::client, place));
}

}  // namespace perftest
