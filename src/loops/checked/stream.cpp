#include <thread>

#include "loops/checked/initiator.h"
#include "loops/checked/target.h"
#include "loops/pump.h"
#include "result/bandwidth.h"

namespace perftest {
namespace {

class CheckedStream final : public Loop {
 public:
  CheckedStream(const LoopContext& context, const StreamConfig& round)
      : context_(context),
        size_(round.message.bytes),
        rules_{round.timing.has_value(), round.reliable, round.bidirectional},
        initiator_(round.role.sends ? std::make_unique<Initiator>(context, round) : nullptr),
        target_(round.role.checks ? std::make_unique<Target>(context, round) : nullptr) {}

  void lead(Ticks start) override {
    origin_ = start;
    context_.progress->needs_quick_credits = true;
    while (context_.clock->now() < start) std::this_thread::yield();
    if (!initiator_) return;
    initiator_->begin();
    Pump(context_, initiator_.get(), target_.get()).run_until([&] {
      return initiator_->finished();
    });
  }

  void follow() override {
    if (!target_) return;
    Pump<Initiator, Target>(context_, nullptr, target_.get()).run_until([&] {
      return target_->finished();
    });
    if (!context_.stop->raised()) target_->check_sums();
  }

  [[nodiscard]] SideCounts side_counts() const override {
    return {.size_bytes = size_,
            .sent = initiator_ ? std::optional(initiator_->count(origin_)) : std::nullopt,
            .received = target_ ? target_->count() : std::nullopt};
  }

  [[nodiscard]] std::optional<Measurement> row(const SideCounts& local,
                                               const SideCounts& remote) override {
    return measure_bandwidth(rules_, local, remote);
  }

 private:
  LoopContext context_;
  std::uint32_t size_;
  BandwidthRules rules_;
  std::unique_ptr<Initiator> initiator_;
  std::unique_ptr<Target> target_;
  Ticks origin_;
};

}  // namespace

std::unique_ptr<Loop> checked_traffic(const LoopContext& context, const StreamConfig& round) {
  return std::make_unique<CheckedStream>(context, round);
}

}  // namespace perftest
