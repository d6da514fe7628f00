#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <utility>
#include <vector>

#include "engine/queue.h"
#include "unit/engine/fake_link.h"

namespace perftest {

// A complete `Queue`, and so the model for a new back end's data path. Its device is a `FakeLink`.
// With this class, `QueueLoops<FakeQueue>` gives every loop of the engine.
class FakeQueue {
 public:
  // One of these is made for each QP in each round.
  class Send {
   public:
    // A provider that can return EAGAIN says so here.
    static constexpr bool may_be_busy = true;

    Send(FakeQueue& queue, std::uint32_t qp, const MessageShape& shape)
        : queue_(&queue), qp_(qp), shape_(shape) {}

    void set_id(std::uint64_t id) { id_ = id; }
    void set_signalled(bool is_signalled) { is_signalled_ = is_signalled; }
    Send& start() { return *this; }

    // A provider without lists may send the message at once, and do nothing in `commit`.
    bool post(const SendOp& op) {
      if (queue_->link_->is_busy(queue_->side_, queue_->tries_++)) return false;
      list_.push_back({.qp = qp_,
                       .operation = shape_.operation,
                       .op = op,
                       .has_immediate = shape_.has_immediate,
                       .id = is_signalled_ ? std::optional(id_) : std::nullopt});
      return true;
    }

    void commit() {
      if (list_.size() > shape_.longest_list) throw Error("a list is too long");
      if (!list_.empty()) ++queue_->adapter_->doorbells;
      for (const FakeMessage& message : std::exchange(list_, {}))
        queue_->link_->post(queue_->side_, message);
    }

   private:
    FakeQueue* queue_;
    std::uint32_t qp_;
    MessageShape shape_;
    std::uint64_t id_ = 0;
    bool is_signalled_ = true;
    std::vector<FakeMessage> list_;
  };

  static constexpr bool target_needs_progress = false;

  FakeQueue(FakeLink& link, Side side) : link_(&link), side_(side), adapter_(&link.adapter(side)) {
    for (std::size_t qp = 0; qp < adapter_->qps.size(); ++qp)
      buffers_.push_back({.send = address_of(adapter_->qps[qp].send_buf.data()),
                          .recv = address_of(adapter_->qps[qp].recv_buf.data()),
                          .remote = address_of(link.adapter(other(side)).qps[qp].recv_buf.data()),
                          .counters = &adapter_->qps[qp].counters});
  }

  [[nodiscard]] std::span<const QpBuffers> buffers() const { return buffers_; }
  static void begin_round(const MessageShape& /*shape*/) {}

  void post_recv(std::uint32_t qp, std::span<const RecvSlot> slots) {
    ++adapter_->receive_lists;
    for (const RecvSlot& slot : slots) link_->post_recv(side_, qp, slot);
  }

  std::uint32_t poll_send(std::uint32_t most, const auto& take) {
    return poll(adapter_->send_cq, most, take);
  }
  std::uint32_t poll_recv(std::uint32_t most, const auto& take) {
    return poll(adapter_->recv_cq, most, take);
  }

  void sleep(int /*descriptor*/, Duration longest) { link_->time.sleep(longest); }

  // A provider with manual progress does its work here, and in every poll.
  void progress() {
    link_->time.spend(std::chrono::nanoseconds(20));
    for (const auto& action : std::exchange(adapter_->awaiting_progress, {})) action();
  }

  // This is optional. A back end without it has its credits carried by the control connection.
  void write_counter(std::uint32_t qp, std::uint64_t id, const std::uint32_t* from,
                     std::uint32_t counter) {
    ++adapter_->counter_writes;
    CounterBlock& peers = link_->adapter(other(side_)).qps[qp].counters;
    link_->post(side_, {.qp = qp,
                        .operation = Operation::write,
                        .op = {.local = address_of(from),
                               .remote = address_of(&peers.from_peer.at(counter)),
                               .bytes = sizeof(*from)},
                        .id = id,
                        .is_counter = true});
  }

 private:
  template <class Done>
  std::uint32_t poll(std::deque<Done>& cq, std::uint32_t most, const auto& take) {
    progress();
    const auto count = static_cast<std::uint32_t>(std::min<std::size_t>(most, cq.size()));
    for (std::uint32_t taken = 0; taken < count; ++taken) {
      const Done done = cq.front();
      cq.pop_front();
      take(done);
    }
    return count;
  }

  FakeLink* link_;
  Side side_;
  FakeAdapter* adapter_;
  std::vector<QpBuffers> buffers_;
  std::uint64_t tries_ = 0;
};

static_assert(Queue<FakeQueue>);

// The same queue, for a link whose targets must poll.
struct ManualProgressQueue : FakeQueue {
  using FakeQueue::FakeQueue;
  static constexpr bool target_needs_progress = true;
};

}  // namespace perftest
