#include <array>
#include <vector>

#include "loops/pump.h"
#include "loops/ring_marks.h"

namespace perftest {
namespace {

// The responder of a latency test with a ring. It sends each request back from where it landed.
class Echo final : public Loop {
 public:
  Echo(const LoopContext& context, const StreamConfig& round)
      : context_(context),
        round_(round),
        lane_(context.lanes->qps.front()),
        poster_(lane_, round.message, 1),
        marks_(round) {
    if (context.slot_receives != nullptr)
      context.slot_receives->prime(round.ring, no_limit);
    else
      marks_.clear(lane_.recv_buf);
  }

  void lead(Ticks /*start*/) override {}

  void follow() override {
    Pump<Echo, Echo>(context_, nullptr, this).run_until([&] {
      return context_.progress->peer_sent() && in_flight_ == 0;
    });
  }

  bool step() {
    const std::span<const ibv_wc> done = poll(context_.lanes->send_cq, completions_);
    for (const ibv_wc& completion : done) {
      check_status(completion);
      if (context_.slot_receives != nullptr) context_.slot_receives->replace(completion);
      --in_flight_;
    }
    return (in_flight_ < round_.send_depth && answer()) || !done.empty();
  }

  static void idle(Ticks /*now*/) {}

  [[nodiscard]] SideCounts side_counts() const override {
    return {.size_bytes = round_.message.bytes, .received = Count{.total = echoed_}};
  }

  [[nodiscard]] std::optional<Measurement> row(const SideCounts& local,
                                               const SideCounts& remote) override {
    return Measurement{.size_bytes = local.size_bytes,
                       .messages = echoed_ - std::min(echoed_, round_.added_warm_up),
                       .lost = remote.pings_lost,
                       .partial = local.partial || remote.partial};
  }

 private:
  bool answer() {
    Transfer echo{.bytes = round_.message.bytes};
    std::uint64_t number = echoed_;
    if (SlotReceives* receives = context_.slot_receives) {
      ibv_wc arrival{};
      if (!poll_one(context_.lanes->recv_cq, arrival)) return false;
      // The receive is replaced under the same label, once the echo has left it.
      echo = {.label = arrival.wr_id,
              .local = receives->payload_of(arrival),
              .bytes = std::min(echo.bytes, receives->bytes_of(arrival, echo.bytes)),
              .immediate = be32toh(arrival.imm_data)};
      number = echo.immediate;
    } else if (!marks_.has_landed(lane_.recv_buf, number)) {
      if (round_.verifies) marks_.check(lane_.recv_buf, {round_.first_qp, number});
      return false;
    }
    if (round_.message.operation == Operation::write) {
      echo.local = lane_.recv_buf + round_.ring.offset_of(number);
      echo.remote = lane_.remote + round_.ring.offset_of(number);
    }
    poster_.add(echo);
    poster_.commit();
    ++in_flight_;
    context_.progress->show_received(++echoed_);
    return true;
  }

  LoopContext context_;
  StreamConfig round_;
  QpContext lane_;
  SlotPoster poster_;
  RingMarks marks_;
  std::uint32_t in_flight_ = 0;
  std::uint64_t echoed_ = 0;
  std::array<ibv_wc, 16> completions_{};
};

}  // namespace

std::unique_ptr<Loop> echo_traffic(const LoopContext& context, const StreamConfig& round) {
  return std::make_unique<Echo>(context, round);
}

}  // namespace perftest
