#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "backend/frames/frame_receiver.h"
#include "backend/frames/frame_sender.h"
#include "loops/pump.h"
#include "result/bandwidth.h"

namespace perftest {
namespace {

class FrameStream final : public Loop {
 public:
  FrameStream(const LoopContext& context, const StreamConfig& round)
      : context_(context), round_(round) {
    const Wire& wire = *context.wire;
    const bool only_answers = wire.raw.forwards || wire.plan.workload.test.is_latency();
    if (round.role.sends && !only_answers) sender_ = std::make_unique<FrameSender>(context, round);
    if (round.role.receives) receiver_ = std::make_unique<FrameReceiver>(context, round);
  }

  void lead(Ticks start) override {
    origin_ = start;
    if (!round_.role.leads) return;
    while (context_.clock->now() < start) std::this_thread::yield();
    if (receiver_ && !has_begun_) receiver_->expect_from(start);
    send();
    // A sender hears nothing back, and the kernel takes frames even with the cable out.
    if (!receiver_ &&
        context_.lanes->device->port(context_.wire->plan.path.port).state != IBV_PORT_ACTIVE)
      throw Error("the link went down during the run");
  }

  void follow() override {
    if (!receiver_) return;
    const Pump<FrameSender, FrameReceiver> listening(context_, nullptr, receiver_.get());
    if (sender_ && !round_.role.leads) {
      listening.run_until([&] { return receiver_->rx_state().has_begun(); });
      if (!context_.stop->raised()) send();
    }
    listening.run_until([&] { return receiver_->finished(); });
    if (context_.stop->raised()) return;
    if (round_.endless) return;
    if (context_.wire->outbox) await_departure(context_);
    receiver_->rx_state().check_count();
    if (sender_ && receiver_->was_cut_short())
      throw Error("the peer's stream ended before this side's",
                  "the two directions' rates do not add up",
                  "give the same --duration (-D) on both sides");
  }

  void next_period() override {
    if (sender_) sender_->next_period();
    if (receiver_) receiver_->next_period();
    context_.wire->forget_strays(receiver_ ? receiver_->rx_state().foreign() : 0);
  }
  [[nodiscard]] bool has_ended() const override {
    return receiver_ && receiver_->rx_state().knows_end();
  }
  void wind_up() override {
    if (sender_ && has_begun_) sender_->wind_up();
  }

  [[nodiscard]] SideCounts side_counts() const override {
    SideCounts side_counts{
        .size_bytes = receiver_ ? receiver_->size_bytes() : round_.message.bytes,
        .strays = context_.wire->strays(receiver_ ? receiver_->rx_state().foreign() : 0)};
    if (sender_) side_counts.sent = sender_->count(origin_);
    if (receiver_) {
      side_counts.received = receiver_->count(origin_);
      side_counts.flows = receiver_->rx_state().flows();
      side_counts.stopped_at = receiver_->stopped_at();
    }
    return side_counts;
  }

  [[nodiscard]] std::optional<Measurement> row(const SideCounts& local,
                                               const SideCounts& remote) override {
    const auto lost_inward = receiver_ ? receiver_->rx_state().lost() : std::nullopt;
    const std::uint64_t unsent = local.strays->unsent.value_or(0);
    // With no word from the peer, the tags and the kernel say what they can.
    SideCounts peer = remote;
    if (!peer.sent && lost_inward) peer.sent = Count{.total = local.received->total + *lost_inward};
    if (!peer.received && local.sent && unsent > 0)
      peer.received = Count{.total = local.sent->total - std::min(local.sent->total, unsent)};

    auto row = measure_bandwidth({.timed = round_.timing.has_value(),
                                  .reliable = false,
                                  .bidirectional = sender_ && receiver_,
                                  .paced = round_.is_paced},
                                 local, peer);
    // Frames that came all at once have no rate, but they have their count.
    if (!row && local.received && local.received->total > 0)
      row = Measurement{
          .size_bytes = local.size_bytes, .messages = local.received->total, .partial = true};
    if (!row) return row;
    row->is_confirmed = !sender_ || remote.received;
    // The tags and the kernel each give a total. In an endless run, a row has only its period's.
    if (round_.endless) {
      row->lost = lost_in_period(local, lost_inward);
    } else {
      if (!row->lost && lost_inward > 0) row->lost = lost_inward;
      if (!sender_ && unsent > 0) row->lost = row->lost.value_or(0) + unsent;
    }
    row->is_overload_test = is_overload_test();
    if (receiver_) row->frames_before_joining = receiver_->frames_before_joining();
    row->strays = *local.strays + remote.strays.value_or(Strays{});
    if (context_.wire->raw.headers.has_ports())
      row->flows = flows(*row, receiver_ ? local.flows : remote.flows);
    return row;
  }

 private:
  void send() {
    if (!std::exchange(has_begun_, true)) sender_->begin();
    Pump(context_, sender_.get(), receiver_.get()).run_until([&] { return sender_->finished(); });
  }

  std::optional<std::uint64_t> lost_in_period(const SideCounts& local,
                                              std::optional<std::uint64_t> lost_inward) {
    const std::uint64_t inward = lost_inward.value_or(0);
    const std::uint64_t known = inward - std::min(inward, std::exchange(lost_before_, inward)) +
                                local.strays->unsent.value_or(0);
    return known > 0 || (lost_inward && !sender_) ? std::optional(known) : std::nullopt;
  }

  // A receiver goes by the sender's word, where its frames have room for that.
  [[nodiscard]] bool is_overload_test() const {
    const StreamKind told = receiver_ ? receiver_->rx_state().kind() : StreamKind::unknown;
    if (told == StreamKind::unknown) return round_.tests_overload;
    return told == StreamKind::overload && (!sender_ || round_.tests_overload);
  }

  // `seen` are the receiver's counts, if this side is the receiver or has heard from it.
  [[nodiscard]] std::vector<FlowResult> flows(const Measurement& row,
                                              const std::vector<FlowCount>& seen) const {
    std::vector<FlowResult> results;
    for (std::uint32_t flow = 0; flow < context_.wire->raw.flow_schedule.flows; ++flow) {
      FlowCount count =
          flow < seen.size() ? seen[flow] : FlowCount{.messages = sender_->sent_on(flow)};
      std::uint64_t delivered = count.messages;
      if (sender_) count.messages = sender_->sent_on(flow);
      if (sender_ && count.messages == 0) count.lost = 0;
      if (context_.wire->raw.flow_schedule.flows == 1) {
        count.lost = row.lost;
        if (seen.empty()) delivered -= std::min(delivered, row.lost.value_or(0));
      }
      results.push_back({.flow = flow, .count = count, .delivered = delivered});
    }
    rank(results);
    return results;
  }

  LoopContext context_;
  StreamConfig round_;
  std::unique_ptr<FrameSender> sender_;
  std::unique_ptr<FrameReceiver> receiver_;
  Ticks origin_;
  bool has_begun_ = false;
  std::uint64_t lost_before_ = 0;  // in earlier periods
};

}  // namespace

std::unique_ptr<Loop> frame_stream(const LoopContext& context, const StreamConfig& round) {
  return std::make_unique<FrameStream>(context, round);
}

}  // namespace perftest
