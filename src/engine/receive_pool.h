#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "engine/queue.h"
#include "engine/stream_config.h"

namespace perftest {

[[noreturn, gnu::cold]] void fail_message_size(std::uint32_t received, std::uint32_t expected);

// Keeps receives posted on every QP. It lasts from round to round, because a lost message leaves
// its receive behind, and a posted receive cannot be taken back.
template <Queue Q>
class ReceivePool {
 public:
  explicit ReceivePool(Q& queue) : queue_(&queue), qps_(queue.buffers().size()) {}

  // Fills the queues for a round of messages of this size.
  void prime(const ReceiveConfig& config, AddressPattern addresses, std::uint32_t message_bytes) {
    config_ = config;
    message_bytes_ = message_bytes;
    addresses_ = addresses;
    // A finished receive moves on by the depth. So it never meets another that is still posted.
    if (config.is_exclusive)
      addresses_.places =
          std::max<std::uint64_t>(addresses.places / config.depth, 1) * config.depth;
    const auto sharers = static_cast<std::uint32_t>(config.is_shared ? qps_.size() : 1);
    for (std::uint32_t index = 0; index < qps_.size(); ++index) {
      const std::uint32_t depth =
          (config.depth / sharers) + (index < config.depth % sharers ? 1 : 0);
      Qp& qp = qps_[index];
      qp.base = queue_->buffers()[index].recv;
      qp.list.reserve(config.list);
      qp.turn = 0;
      qp.to_post = config.messages - std::min<std::uint64_t>(config.messages, qp.held);
      for (; qp.held < depth && qp.to_post > 0; ++qp.held) post(index, qp, next_turn(qp));
      if (qp.to_post == 0 && !qp.list.empty()) flush(index, qp);
    }
    second_half_at_start_ = 0;
    second_half_at_start_ = arrived_on_second_half();
  }

  // False for a late message of an earlier round. It throws for a message of another size.
  [[nodiscard]] bool belongs_to_round(const RecvDone& done) const {
    if (done.bytes == message_bytes_) [[likely]]
      return true;
    const bool is_short = done.bytes < message_bytes_;
    if (!(is_short ? config_.may_be_late : config_.may_be_longer))
      fail_message_size(done.bytes, message_bytes_);
    return !is_short;
  }

  // `id` is that of a receive that has completed.
  [[nodiscard]] static std::uint32_t qp_of(std::uint64_t id) {
    return static_cast<std::uint32_t>(id);
  }
  [[nodiscard]] std::uint64_t address_of(std::uint64_t id) const {
    return qps_[qp_of(id)].base + addresses_.offset_at(id >> 32U);
  }

  [[gnu::always_inline]] void replace(std::uint64_t id) {
    Qp& qp = qps_[qp_of(id)];
    if (qp.to_post == 0) [[unlikely]] {
      --qp.held;
      return;
    }
    std::uint64_t turn = (id >> 32U) + config_.depth;
    if (!config_.is_exclusive)
      turn = next_turn(qp);
    else if (turn >= addresses_.places)
      turn -= addresses_.places;
    post(qp_of(id), qp, turn);
  }
  // For a caller that posts the first QP's receives again by itself. It is told how many it may
  // post, and must say how many of those it did not, and how many receives it gave up.
  [[nodiscard]] std::uint64_t take_over() { return std::exchange(qps_.front().to_post, 0); }
  void hand_back(std::uint64_t unposted, std::uint32_t dropped) {
    qps_.front().to_post = unposted;
    qps_.front().held -= dropped;
  }

  // Leaves it to the next round to replace the receive.
  void release(std::uint64_t id) { --qps_[qp_of(id)].held; }

  // Each arrival lowers the sum of what is held and what is still to be posted by one.
  [[nodiscard]] std::uint64_t arrived_on_second_half() const {
    std::uint64_t arrived = 0;
    for (const Qp& qp : std::span(qps_).subspan(qps_.size() / 2)) arrived -= qp.to_post + qp.held;
    return arrived - second_half_at_start_;
  }

 private:
  struct Qp {
    std::uint64_t base = 0;
    std::uint64_t turn = 0;
    std::uint64_t to_post = 0;
    std::uint32_t held = 0;  // These receives are posted, or wait in `list`.
    std::vector<RecvSlot> list;
  };

  std::uint64_t next_turn(Qp& qp) const {
    const std::uint64_t turn = qp.turn;
    qp.turn = turn + 1 == addresses_.places ? 0 : turn + 1;
    return turn;
  }

  [[gnu::always_inline]] void post(std::uint32_t index, Qp& qp, std::uint64_t turn) {
    const RecvSlot slot{.id = (turn << 32U) | index,
                        .address = qp.base + addresses_.offset_at(turn),
                        .bytes = config_.bytes};
    --qp.to_post;
    if (config_.list == 1) [[likely]]
      queue_->post_recv(index, {&slot, 1});
    else
      add_to_list(index, qp, slot);
  }

  [[gnu::noinline]] void add_to_list(std::uint32_t index, Qp& qp, RecvSlot slot) {
    qp.list.push_back(slot);
    if (qp.list.size() == config_.list || qp.to_post == 0) flush(index, qp);
  }

  void flush(std::uint32_t index, Qp& qp) {
    queue_->post_recv(index, qp.list);
    qp.list.clear();
  }

  Q* queue_;
  std::vector<Qp> qps_;
  ReceiveConfig config_;
  AddressPattern addresses_;
  std::uint32_t message_bytes_ = 0;
  std::uint64_t second_half_at_start_ = 0;
};

}  // namespace perftest
