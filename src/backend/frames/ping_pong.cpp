#include <memory>
#include <optional>

#include "backend/frames/pinger.h"
#include "backend/frames/responder.h"
#include "loops/latency_loop.h"

namespace perftest {
namespace {

// The latency loop takes the samples, and the exchange knows the frames.
template <class Exchange>
class FramePingPong final : public Loop {
 public:
  FramePingPong(const LoopContext& context, const StreamConfig& round)
      : stop_(context.stop),
        is_timed_(round.timing.has_value()),
        loop_(context, round, *context.clock, *context.idle) {}

  void lead(Ticks start) override {
    loop_.lead(start);
    if (!stop_->raised()) loop_.exchange().conclude();
  }

  void follow() override {
    loop_.follow();
    if (!stop_->raised()) loop_.exchange().finish();
  }

  [[nodiscard]] SideCounts side_counts() const override {
    SideCounts side_counts = loop_.side_counts();
    loop_.exchange().add_to(side_counts);
    return side_counts;
  }

  [[nodiscard]] std::optional<Measurement> row(const SideCounts& local,
                                               const SideCounts& remote) override {
    auto row = loop_.row(local, remote);
    if (!row) return row;
    if (!is_timed_) row->messages = local.sent->total;
    row->strays = *local.strays + remote.strays.value_or(Strays{});
    row->flows = loop_.exchange().flows(*row);
    return row;
  }

 private:
  const Stop* stop_;
  bool is_timed_;
  LatencyLoop<Exchange> loop_;
};

}  // namespace

std::unique_ptr<Loop> frame_ping_pong(const LoopContext& context, const StreamConfig& round) {
  if (round.role.leads) return std::make_unique<FramePingPong<Pinger>>(context, round);
  return std::make_unique<FramePingPong<Responder>>(context, round);
}

}  // namespace perftest
