#include "result/bandwidth.h"

#include <thread>

#include "loops/closing_writes.h"
#include "loops/pump.h"
#include "loops/receiver.h"
#include "loops/sender.h"
#include "loops/traffic.h"
#include "loops/write_watcher.h"

namespace perftest {
namespace {

class Stream final : public Loop {
 public:
  Stream(const LoopContext& context, const StreamConfig& round)
      : context_(context),
        size_(round.message.bytes),
        straggler_time_(round.straggler_time()),
        repeats_(round.endless),
        drains_(round.drains && round.timing),
        rules_{.timed = round.timing.has_value(),
               .reliable = round.reliable,
               .bidirectional = round.bidirectional,
               .paced = round.is_paced},
        sender_(round.role.sends ? make_sender(context, round) : nullptr) {
    if (round.role.receives) receiver_.emplace(context, round);
    if (round.watches_writes && (round.bidirectional || !round.role.sends))
      watcher_.emplace(context, round);
    if (round.watches_writes && round.role.sends) closing_.emplace(context, round);
  }

  void lead(Ticks start) override {
    if (!std::exchange(has_begun_, true)) {
      origin_ = start;
      while (context_.clock->now() < start) std::this_thread::yield();
      if (receiver_) receiver_->expect_from(start);
      if (sender_) sender_->begin();
    }
    if (!sender_) return;
    if (receiver_) receiver_->run_beside_sender(true);
    pump(sender_.get()).run_until([&] { return sender_->finished(); });
    if (drains_) pump(sender_.get()).run_until([&] { return sender_->drain(); });
  }

  void follow() override {
    if (watcher_ || closing_) confirm_writes();
    if (!receiver_) return;
    receiver_->run_beside_sender(repeats_ && sender_);
    const Receiver& receiver = *receiver_;
    pump(repeats_ ? sender_.get() : nullptr).run_until([&] { return receiver.finished(); });
  }

  void next_period() override {
    if (sender_) sender_->next_period();
    if (receiver_) receiver_->next_period();
  }

  // After a stop, when nothing more is posted. Some devices send only while they are polled.
  void wind_up() override {
    const Instant given_up_at = steady_now() + std::chrono::milliseconds(800);
    for (Instant heard_at = steady_now();
         steady_now() < std::min(heard_at + straggler_time_, given_up_at);) {
      const bool has_sent = sender_ && sender_->step();
      if ((receiver_ && receiver_->step()) || has_sent)
        heard_at = steady_now();
      else
        std::this_thread::yield();
    }
  }

  [[nodiscard]] SideCounts side_counts() const override {
    SideCounts side_counts{.size_bytes = size_};
    if (sender_) side_counts.sent = sender_->count(origin_);
    if (receiver_) side_counts.received = receiver_->count(origin_);
    if (watcher_) {
      side_counts.changes_seen = watcher_->changes_seen();
      side_counts.unreached_qps = watcher_->unreached_qps();
    }
    return side_counts;
  }

  [[nodiscard]] std::optional<Measurement> row(const SideCounts& local,
                                               const SideCounts& remote) override {
    return measure_bandwidth(rules_, local, remote);
  }

 private:
  // With traffic both ways, each side answers the other while it waits.
  void confirm_writes() {
    const auto nap = [&] {
      if (closing_) closing_->answer_target();
      context_.stop->sleep_until(steady_now() + std::chrono::milliseconds(1));
    };
    if (closing_) context_.progress->needs_quick_credits = true;
    if (watcher_) watcher_->finish(nap);
    while (closing_ && !closing_->finished()) nap();
  }

  [[nodiscard]] Pump<Sender, Receiver> pump(Sender* sender) {
    return {context_, sender, receiver_ ? &*receiver_ : nullptr};
  }

  LoopContext context_;
  std::uint32_t size_;
  Duration straggler_time_;
  bool repeats_;
  bool drains_;
  bool has_begun_ = false;
  BandwidthRules rules_;
  std::unique_ptr<Sender> sender_;
  std::optional<Receiver> receiver_;
  std::optional<WriteWatcher> watcher_;
  std::optional<ClosingWrites> closing_;
  Ticks origin_;
};

}  // namespace

std::unique_ptr<Loop> bandwidth_traffic(const LoopContext& context, const StreamConfig& round) {
  return std::make_unique<Stream>(context, round);
}

}  // namespace perftest
