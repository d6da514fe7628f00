#include <thread>

#include "loops/checked/initiator.h"
#include "loops/checked/target.h"
#include "loops/pump.h"
#include "measure/bandwidth_row.h"

namespace perftest {
namespace {

class CheckedStream final : public Traffic {
 public:
  CheckedStream(const Bench& bench, const Round& round)
      : bench_(bench),
        size_(round.message.bytes),
        rules_{round.timing.has_value(), round.reliable, round.bidirectional},
        initiator_(round.role.sends ? std::make_unique<Initiator>(bench, round) : nullptr),
        target_(round.role.checks ? std::make_unique<Target>(bench, round) : nullptr) {}

  void lead(Ticks start) override {
    origin_ = start;
    bench_.pulse->needs_quick_credits = true;
    while (bench_.clock->now() < start) std::this_thread::yield();
    if (!initiator_) return;
    initiator_->begin();
    Pump(bench_, initiator_.get(), target_.get()).run_until([&] { return initiator_->finished(); });
  }

  void follow() override {
    if (!target_) return;
    Pump<Initiator, Target>(bench_, nullptr, target_.get()).run_until([&] {
      return target_->finished();
    });
    if (!bench_.stop->raised()) target_->check_sums();
  }

  [[nodiscard]] Tally tally() const override {
    return {.size_bytes = size_,
            .sent = initiator_ ? std::optional(initiator_->count(origin_)) : std::nullopt,
            .received = target_ ? target_->count() : std::nullopt};
  }

  [[nodiscard]] std::optional<Row> row(const Tally& local, const Tally& remote) override {
    return bandwidth_row(rules_, local, remote);
  }

 private:
  Bench bench_;
  std::uint32_t size_;
  BandwidthRules rules_;
  std::unique_ptr<Initiator> initiator_;
  std::unique_ptr<Target> target_;
  Ticks origin_;
};

}  // namespace

std::unique_ptr<Traffic> checked_traffic(const Bench& bench, const Round& round) {
  return std::make_unique<CheckedStream>(bench, round);
}

}  // namespace perftest
