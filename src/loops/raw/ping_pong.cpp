#include <memory>
#include <optional>

#include "loops/latency_loop.h"
#include "loops/raw/pinger.h"
#include "loops/raw/responder.h"

namespace perftest {
namespace {

// The latency loop takes the samples, and the exchange knows the frames.
template <class Exchange>
class FramePingPong final : public Traffic {
 public:
  FramePingPong(const Bench& bench, const Round& round)
      : stop_(bench.stop),
        is_timed_(round.timing.has_value()),
        loop_(bench, round, *bench.clock, *bench.idle) {}

  void lead(Ticks start) override {
    loop_.lead(start);
    if (!stop_->raised()) loop_.exchange().conclude();
  }

  void follow() override {
    loop_.follow();
    if (!stop_->raised()) loop_.exchange().finish();
  }

  [[nodiscard]] Tally tally() const override {
    Tally tally = loop_.tally();
    loop_.exchange().add_to(tally);
    return tally;
  }

  [[nodiscard]] std::optional<Row> row(const Tally& local, const Tally& remote) override {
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

std::unique_ptr<Traffic> frame_ping_pong(const Bench& bench, const Round& round) {
  if (round.role.leads) return std::make_unique<FramePingPong<Pinger>>(bench, round);
  return std::make_unique<FramePingPong<Responder>>(bench, round);
}

}  // namespace perftest
