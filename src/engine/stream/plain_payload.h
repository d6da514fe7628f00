#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "engine/stream/send_window.h"

namespace perftest {

// Messages that differ only in their addresses. These are the loops that set the message rate, so
// they touch only what changes.
template <SendQueue S>
class PlainPayload final : public SendPayload {
 public:
  template <Queue Q>
  PlainPayload(Q& queue, const StreamConfig& config)
      : send_(config.send),
        addresses_(config.addresses),
        places_(addresses_.step == 0 ? no_limit : addresses_.places),
        // As in upstream perftest, every list uses the same few places.
        repeats_lists_(send_.list > 1 && !config.walks_buffer) {
    for (std::uint32_t index = 0; index < queue.buffers().size(); ++index) {
      Qp& qp = *qps_.emplace_back(std::make_unique<Qp>(queue, index, config.message));
      qp.queue.set_id(send_id(index, send_.signal_every));
      for (std::uint32_t place = 0; repeats_lists_ && place < send_.list; ++place)
        qp.list.push_back(qp.op_at(addresses_.offset_of(place)));
    }
  }

  std::uint64_t post(SendWindow& window, std::uint64_t count) override {
    Qp& qp = *qps_[window.qp];
    if (send_.list == 1 && !addresses_.is_random && window.posted + count != window.end) [[likely]]
      return post_singly(qp, window, count);
    if (repeats_lists_ && !S::may_be_busy) return post_lists(qp, count);
    return post_in_general(qp, window, count);
  }

 private:
  struct Qp {
    template <Queue Q>
    Qp(Q& owner, std::uint32_t index, const MessageShape& shape)
        : queue(owner, index, shape),
          first{.local = owner.buffers()[index].send,
                .remote = owner.buffers()[index].remote,
                .bytes = shape.bytes,
                .operand = shape.operation == Operation::fetch_add ? 1U : 0U} {}

    [[nodiscard, gnu::always_inline]] SendOp op_at(std::uint64_t place) const {
      return {.local = first.local + place,
              .remote = first.remote + place,
              .bytes = first.bytes,
              .operand = first.operand};
    }

    S queue;
    SendOp first;
    std::uint64_t turn = 0;
    std::vector<SendOp> list;
  };

  // It posts runs of messages in which neither the flag changes nor the addresses wrap around.
  [[gnu::always_inline]] std::uint64_t post_singly(Qp& qp, SendWindow& window,
                                                   std::uint64_t count) const {
    const bool signals_all = send_.signal_every == 1;
    for (std::uint64_t left = count; left != 0;) {
      const bool is_signalled = window.until_signal == 1;
      std::uint64_t run = std::min(left, places_ - qp.turn);
      if (!signals_all)
        run = is_signalled ? 1 : std::min<std::uint64_t>(run, window.until_signal - 1);
      qp.queue.set_signalled(is_signalled);
      const std::uint64_t taken =
          post_run(qp.queue, qp.op_at(qp.turn * addresses_.step), run, addresses_.step);
      if (S::may_be_busy && taken == 0) return count - left;
      left -= taken;
      qp.turn = qp.turn + taken == places_ ? 0 : qp.turn + taken;
      window.until_signal = is_signalled ? send_.signal_every
                                         : window.until_signal - static_cast<std::uint32_t>(taken);
    }
    return count;
  }

  [[gnu::always_inline]] static std::uint64_t post_run(S& queue, SendOp op, std::uint64_t count,
                                                       std::uint64_t step) {
    std::uint64_t left = count;
    do {
      if (!post_one(queue, op)) break;
      op.local += step;
      op.remote += step;
    } while (--left != 0);
    return count - left;
  }

  // The count is a multiple of the list, and the list a multiple of `signal_every`.
  [[gnu::noinline]] std::uint64_t post_lists(Qp& qp, std::uint64_t count) const {
    const std::uint32_t signal_every = send_.signal_every;
    for (std::uint64_t left = count; left != 0; left -= send_.list) {
      if constexpr (requires { qp.queue.repost(); })
        if (qp.queue.repost()) continue;
      auto&& list = qp.queue.start();
      const SendOp* op = qp.list.data();
      do {
        qp.queue.set_signalled(false);
        for (const SendOp* const last = op + signal_every - 1; op != last; ++op) list.post(*op);
        qp.queue.set_signalled(true);
        list.post(*op);
      } while (++op != qp.list.data() + qp.list.size());
      list.commit();
    }
    return count;
  }

  // A QP's last burst comes here too, because its last message closes a shorter group.
  [[gnu::noinline]] std::uint64_t post_in_general(Qp& qp, SendWindow& window,
                                                  std::uint64_t count) const {
    const bool is_in_order = send_.list == 1 && !addresses_.is_random;
    SendWindow rest = window;
    if (is_in_order) rest.posted += post_singly(qp, rest, count - 1);
    if (!is_in_order || rest.posted + 1 == window.end)
      rest.posted += post_each(
          qp.queue, rest, window.posted + count - rest.posted, send_,
          [&](std::uint64_t number) {
            return repeats_lists_ ? qp.list[number % send_.list]
                                  : qp.op_at(addresses_.offset_of(number));
          },
          [](std::uint64_t /*number*/, std::uint32_t group) { return group; });
    window.until_signal = rest.until_signal;
    return rest.posted - window.posted;
  }

  SendConfig send_;
  AddressPattern addresses_;
  std::uint64_t places_;
  bool repeats_lists_;
  std::vector<std::unique_ptr<Qp>> qps_;
};

}  // namespace perftest
