#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <span>
#include <type_traits>

#include "util/copier.h"
#include "util/descriptor.h"
#include "workload/test.h"

namespace perftest {

// The data path that a back end gives to the loops. `tests/unit/engine/fake_queue.h` is a complete
// example.

// What all the messages of one round have in common.
struct MessageShape {
  Operation operation = Operation::send;
  std::uint32_t bytes = 0;
  bool has_immediate = false;
  std::uint32_t longest_list = 1;  // The most posts between a `start()` and its `commit()`.
};

// What may differ from one message to the next.
struct SendOp {
  std::uint64_t local = 0;  // This address is the source, or the destination of a read.
  std::uint64_t remote = 0;
  std::uint32_t bytes = 0;
  std::uint32_t immediate = 0;
  std::uint64_t operand = 0;  // An atomic operation adds this, or compares with it.
  std::uint64_t swap = 0;
  bool has_more = false;  // A queue that may be busy is told if its list goes on after this one.
};

struct SendDone {
  std::uint64_t id = 0;
};

// The room for one message that is to be received.
struct RecvSlot {
  std::uint64_t id = 0;
  std::uint64_t address = 0;
  std::uint32_t bytes = 0;
};

struct RecvDone {
  std::uint64_t id = 0;
  std::uint32_t bytes = 0;
  std::uint32_t immediate = 0;
};

// Registered host memory through which the two ends of a QP give each other credits. Every word is
// little-endian.
struct CounterBlock {
  static constexpr std::uint32_t counters = 2;
  static constexpr std::uint32_t most_in_flight = 8;  // This limit is for each counter.

  std::array<std::uint32_t, counters> from_peer;
  std::array<std::array<std::uint32_t, most_in_flight>, counters> sources;
};

// The addresses of one QP's memory.
struct QpBuffers {
  std::uint64_t send = 0;
  std::uint64_t recv = 0;
  std::uint64_t remote = 0;        // The peer's `recv`, as a write or a read names it.
  const Copier* copier = nullptr;  // This is set if the CPU must not touch the two buffers.
  CounterBlock* counters = nullptr;
};

// The sending side of one QP, for one round.
template <class S>
concept SendQueue = requires(S queue, const SendOp op) {
  // Each of these two holds for all later posts. Only a signalled message gives a completion.
  queue.set_id(std::uint64_t{});
  queue.set_signalled(true);
  // `start()` gives the list to post to, which may be the queue itself. False from `post` means
  // that the queue is busy and has not taken the message: poll, and try again.
  { queue.start().post(op) } -> std::same_as<bool>;
  queue.start().commit();  // This rings the doorbell for all that was posted to the list.
  { S::may_be_busy } -> std::convertible_to<bool>;
};

// The least that a ping-pong of sends needs on a reliable path, where the answer is the only
// completion. It is made from the queue and the shape, and uses the first QP.
template <class P>
concept ShortPings = requires(P pings) {
  { pings.post() } -> std::same_as<bool>;
  { pings.has_arrival() } -> std::same_as<bool>;
  { pings.arrived_bytes() } -> std::same_as<std::uint32_t>;
  // After each arrival, its receive is either posted again as it was, or given up.
  pings.renew_receive();
  pings.drop_receive();
};

// One thread's QPs, which share their completion queues. No call but `sleep` waits, and a failed
// post or completion throws an `Error`.
//
// A back end may also have these members:
//   with_fast_send_queue(shape, use)   calls `use(std::type_identity<S>())`, where S is a SendQueue
//                                      for messages that differ only in their addresses;
//   can_play_short_pings(shape)        says whether its type `Pings`, a ShortPings, can be used;
//   write_counter(qp, id, from, index) writes a word of our CounterBlock to the peer's, signalled;
//   completion_age()                   gives the seconds since the device timestamped the latest
//                                      answer that was polled.
template <class Q>
concept Queue =
    SendQueue<typename Q::Send> &&
    std::constructible_from<typename Q::Send, Q&, std::uint32_t, const MessageShape&> &&
    requires(Q queue, std::uint32_t qp, std::uint32_t most, std::span<const RecvSlot> slots,
             void (*on_send)(SendDone), void (*on_recv)(RecvDone)) {
      { queue.buffers() } -> std::same_as<std::span<const QpBuffers>>;
      queue.begin_round(MessageShape{});
      queue.post_recv(qp, slots);
      // Each polls once, calls the function for each completion, and returns how many there were.
      { queue.poll_send(most, on_send) } -> std::same_as<std::uint32_t>;
      { queue.poll_recv(most, on_recv) } -> std::same_as<std::uint32_t>;
      // With --events, this waits for a completion, for the descriptor, or for the time.
      queue.sleep(int{}, Duration{});
      // True if a peer's write or read makes progress only while this side calls `progress()`.
      { Q::target_needs_progress } -> std::convertible_to<bool>;
      queue.progress();
    };

// Calls `use` with the type of the quickest send queue for messages that are all alike.
template <Queue Q>
auto with_send_queue_type(Q& queue, const MessageShape& shape, const auto& use) {
  if constexpr (requires { queue.with_fast_send_queue(shape, use); })
    return queue.with_fast_send_queue(shape, use);
  else
    return use(std::type_identity<typename Q::Send>());
}

// Posts one message with a doorbell of its own. False if the queue was busy.
template <SendQueue S>
[[nodiscard, gnu::always_inline]] inline bool post_one(S& queue, const SendOp& op) {
  auto&& list = queue.start();
  const bool is_taken = list.post(op);
  list.commit();
  return is_taken;
}

}  // namespace perftest
