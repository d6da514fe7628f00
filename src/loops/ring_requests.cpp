#include <array>
#include <cstring>

#include "loops/fetches.h"
#include "loops/request_loop.h"
#include "loops/ring_marks.h"

namespace perftest {
namespace {

// The requests of a verbs latency test with a ring. A send or a write comes back from the peer as
// it went, so checking the echo checks both ways.
class RingRequests {
 public:
  static constexpr std::uint64_t closing = 0;

  RingRequests(const LoopContext& context, const StreamConfig& round)
      : context_(context),
        round_(round),
        lane_(context.lanes->qps.front()),
        poster_(lane_, round.message, 1),
        marks_(round),
        stream_(round.stream_of(0, Side::client)),
        fetches_(round.message.operation >= Operation::read),
        is_marked_(round.message.operation == Operation::write && !round.message.immediate) {
    if (is_marked_) marks_.clear(lane_.recv_buf);
    if (context.slot_receives != nullptr) context.slot_receives->prime(round.ring, no_limit);
  }

  [[nodiscard]] static std::optional<std::uint64_t> open() { return 0; }
  [[nodiscard]] std::uint32_t window() const {
    return std::min(round_.send_depth, round_.ring.slots);
  }
  [[nodiscard]] bool is_quiet() const { return in_flight_ == 0; }

  [[nodiscard]] bool prepare(std::uint64_t number) const {
    if (in_flight_ >= window()) return false;
    const std::uint64_t slot = lane_.send_buf + round_.ring.offset_of(number);
    // A slot's content at the target stays the same, so what was read there before must go.
    if (round_.verifies && fetches_)
      write_to(lane_, slot, round_.message.bytes,
               Blank{is_atomic(round_.message.operation) ? 0xff : 0});
    if (round_.verifies && !fetches_)
      write_to(lane_, slot, round_.message.bytes, Pattern(stream_, number));
    if (is_marked_) marks_.mark(lane_.send_buf, number);
    return true;
  }

  void post(std::uint64_t number, std::uint64_t /*left*/) {
    Transfer transfer = transfer_for(lane_, round_, number);
    transfer.immediate = marks_.immediate_for(number);
    poster_.add(transfer);
    poster_.commit();
    next_ = number + 1;
    ++in_flight_;
  }

  bool collect(const auto& answered) {
    if (fetches_) return collect_fetched(answered);
    for (const ibv_wc& done : poll(context_.lanes->send_cq, completions_)) {
      check_status(done);
      --in_flight_;
    }
    if (!is_marked_) return collect_echo(answered);
    if (in_order_ == next_) return false;
    if (round_.verifies) marks_.check(lane_.recv_buf, {round_.first_qp, in_order_});
    if (!marks_.has_landed(lane_.recv_buf, in_order_)) return false;
    answered(in_order_);
    check(in_order_, lane_.recv_buf + round_.ring.offset_of(in_order_), round_.message.bytes - 1);
    ++in_order_;
    return true;
  }

  [[nodiscard]] static bool may_reprobe(std::uint64_t /*requests*/) { return false; }
  static void reprobe() {}
  static void lost(std::uint64_t /*number*/, Ticks /*now*/) {}
  static void sampled(std::uint64_t /*number*/, Ticks /*sample*/) {}
  static void add_to(SideCounts& /*tally*/) {}
  static void add_to(Measurement& /*row*/, const SideCounts& /*local*/,
                     const SideCounts& /*remote*/) {}

 private:
  void check(std::uint64_t number, std::uint64_t address, std::uint32_t bytes) const {
    if (round_.verifies)
      check_content({round_.first_qp, number}, Pattern(stream_, number),
                    read_from(lane_, address, bytes), bytes);
  }

  bool collect_fetched(const auto& answered) {
    ibv_wc done{};
    if (!poll_answer(context_, context_.lanes->send_cq, done)) return false;
    --in_flight_;
    const std::uint64_t number = done.wr_id;
    answered(number);
    if (round_.verifies)
      check_fetched(lane_, round_, {round_.first_qp, number},
                    Pattern(stream_, number % round_.ring.slots));
    return true;
  }

  bool collect_echo(const auto& answered) {
    SlotReceives& receives = *context_.slot_receives;
    ibv_wc arrival{};
    if (!poll_answer(context_, context_.lanes->recv_cq, arrival)) return false;
    const auto number = round_.message.immediate ? marks_.number_in(arrival, next_) : in_order_++;
    if (number && answered(*number)) {
      const std::uint32_t bytes = round_.message.bytes;
      if (const std::uint32_t arrived = receives.bytes_of(arrival, bytes); arrived != bytes)
        fail_check({round_.first_qp, *number}, "its length", bytes, arrived);
      const bool is_send = round_.message.operation == Operation::send;
      check(
          *number,
          is_send ? receives.payload_of(arrival) : lane_.recv_buf + round_.ring.offset_of(*number),
          bytes);
    } else if (round_.verifies && round_.reliable) {
      fail_check({round_.first_qp, number.value_or(0)}, "the times that it came", 1, 2);
    }
    receives.replace(arrival);
    return true;
  }

  LoopContext context_;
  StreamConfig round_;
  QpContext lane_;
  SlotPoster poster_;
  RingMarks marks_;
  std::uint64_t stream_;
  bool fetches_;
  bool is_marked_;
  std::uint32_t in_flight_ = 0;
  std::uint64_t next_ = 0;
  std::uint64_t in_order_ = 0;  // the next answer, where they bear no number
  std::array<ibv_wc, 16> completions_{};
};

}  // namespace

std::unique_ptr<Loop> request_traffic(const LoopContext& context, const StreamConfig& round) {
  if (round.role.leads)
    return std::make_unique<RequestLoop<RingRequests>>(context, round, *context.clock,
                                                       *context.idle);
  if (!round.role.passive()) return echo_traffic(context, round);

  // The target of reads or atomics only lays out what they will find.
  const QpContext& lane = context.lanes->qps.front();
  for (std::uint32_t slot = 0; round.verifies && slot < round.ring.slots; ++slot) {
    const std::uint64_t place = lane.recv_buf + round.ring.offset_of(slot);
    if (is_atomic(round.message.operation))
      write_to(lane, place, round.message.bytes, Blank{});
    else
      write_to(lane, place, round.message.bytes, Pattern(round.stream_of(0, Side::client), slot));
  }
  return bandwidth_traffic(context, round);
}

}  // namespace perftest
