#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "engine/latency/slot_marks.h"
#include "engine/loop.h"
#include "engine/receive_pool.h"

namespace perftest {

// The far end of a `RequestLoop` of sends or writes. It sends each request back from where it
// arrived, and takes no times.
template <Queue Q>
class Responder final : public Loop {
 public:
  // `receives` is null unless the requests take receives.
  Responder(Q& queue, ReceivePool<Q>* receives, const LoopContext& context,
            const StreamConfig& config)
      : queue_(&queue),
        receives_(receives),
        context_(context),
        config_(config),
        send_queue_(queue, 0, config.message),
        buffers_(queue.buffers().front()),
        marks_(config) {
    send_queue_.set_signalled(true);
    if (receives != nullptr)
      receives->prime(config.receive, config.addresses, config.message.bytes);
    else
      marks_.clear(buffers_.recv);
  }

  void run(Ticks /*start*/) override {}

  void drain() override {
    const auto is_done = [this] { return context_.progress->peer_sent() && in_flight_ == 0; };
    while (!is_done() && !context_.stop->raised())
      if (!step())
        context_.wait->until(context_.clock->now(), Ticks::never(),
                             [&] { return step() || is_done(); });
  }

  [[nodiscard]] SideCounts counts() const override {
    return {.size_bytes = config_.message.bytes, .received = Count{.total = echoed_}};
  }

  [[nodiscard]] std::optional<Measurement> measurement(const SideCounts& local,
                                                       const SideCounts& remote) override {
    return Measurement{.size_bytes = local.size_bytes,
                       .messages = echoed_ - std::min(echoed_, config_.added_warm_up),
                       .lost = remote.pings_lost,
                       .partial = local.partial || remote.partial};
  }

 private:
  // An echo's id is that of its receive, which is replaced once the echo has left.
  bool step() {
    const std::uint32_t completed = queue_->poll_send(16, [this](SendDone done) {
      if (receives_ != nullptr) receives_->replace(done.id);
    });
    in_flight_ -= completed;
    if (!echo_ && in_flight_ < config_.send.depth) take_request();
    if (!echo_ || !post_one(send_queue_, *echo_)) return completed != 0;
    echo_.reset();
    ++in_flight_;
    context_.progress->show_received(++echoed_);
    return true;
  }

  void take_request() {
    std::uint64_t number = echoed_;
    if (receives_ != nullptr) {
      queue_->poll_recv(1, [&](RecvDone done) {
        send_queue_.set_id(done.id);
        echo_ = {.local = receives_->address_of(done.id),
                 .bytes = std::min(config_.message.bytes, done.bytes),
                 .immediate = done.immediate};
        number = SlotMarks::number_near(done.immediate, echoed_);
      });
    } else if (marks_.has_arrived(buffers_.recv, number)) {
      echo_ = {.bytes = config_.message.bytes};
    } else {
      if constexpr (Q::target_needs_progress) queue_->progress();
      if (config_.verifies)
        marks_.check(buffers_.recv, {.channel = config_.first_qp, .sequence = number});
    }
    if (!echo_ || config_.message.operation != Operation::write) return;
    echo_->local = buffers_.recv + config_.addresses.offset_of(number);
    echo_->remote = buffers_.remote + config_.addresses.offset_of(number);
  }

  Q* queue_;
  ReceivePool<Q>* receives_;
  LoopContext context_;
  StreamConfig config_;
  typename Q::Send send_queue_;
  QpBuffers buffers_;
  SlotMarks marks_;
  std::optional<SendOp> echo_;  // It waits here while the queue is busy.
  std::uint32_t in_flight_ = 0;
  std::uint64_t echoed_ = 0;
};

}  // namespace perftest
