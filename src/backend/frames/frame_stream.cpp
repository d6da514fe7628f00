#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>

#include "backend/frames/frame_loops.h"
#include "backend/frames/frame_receiver.h"
#include "backend/frames/frame_transmitter.h"
#include "engine/stream/stream_loop.h"
#include "result/bandwidth.h"

namespace perftest {
namespace {

std::optional<std::uint64_t> sum_of(std::optional<std::uint64_t> a,
                                    std::optional<std::uint64_t> b) {
  return a && b ? std::optional(*a + *b) : std::nullopt;
}

// Adds to the stream loop what frames need: figures for each flow, and an account of loss that does
// without a control connection.
class FrameStream final : public StreamLoop {
 public:
  FrameStream(FramePort& port, const LoopContext& context, const StreamConfig& config)
      : StreamLoop(context, config, {}), port_(&port) {
    if (config.role.receives) {
      auto receiver = std::make_unique<FrameReceiver>(port, context, config);
      receiver_ = receiver.get();
      parts_.receiver = std::move(receiver);
    }
    if (!config.role.sends || port.raw.forwards || config.loop != LoopKind::stream) return;
    if (config.added_warm_up > 0) parts_.warm_up = make_sender(config.added_warm_up, true);
    parts_.sender = make_sender(config.iterations, false);
  }

  // A sender hears nothing back, and the kernel takes frames even with the cable out.
  void run(Ticks start) override {
    StreamLoop::run(start);
    if (receiver_ == nullptr && !port_->is_link_up())
      throw Error("the link went down during the run");
  }

  void next_period() override {
    StreamLoop::next_period();
    port_->forget_strays(foreign());
  }
  [[nodiscard]] bool has_ended() const override {
    return receiver_ != nullptr && receiver_->rx_state().knows_end();
  }

  // The closing frames tell the peer that the endless run is over.
  void finish() override {
    if (!parts_.sender || !parts_.sender->has_begun()) return;
    parts_.sender->close();
    for (const Instant deadline = steady_now() + std::chrono::seconds(1);
         !parts_.sender->finished() && steady_now() < deadline;)
      parts_.sender->step();
  }

  [[nodiscard]] SideCounts counts() const override {
    SideCounts counts = StreamLoop::counts();
    counts.strays = port_->strays(foreign());
    if (transmitter_ == nullptr || !port_->raw.headers.has_ports()) return counts;
    counts.flow_ends.resize(port_->raw.flow_schedule.flows);
    for (std::uint32_t flow = 0; flow < counts.flow_ends.size(); ++flow)
      counts.flow_ends[flow].sent = transmitter_->sent_on(flow);
    return counts;
  }

  [[nodiscard]] std::optional<Measurement> measurement(const SideCounts& local,
                                                       const SideCounts& remote) override {
    const bool sends = transmitter_ != nullptr;
    const auto lost_inward = receiver_ != nullptr ? receiver_->rx_state().lost() : std::nullopt;
    const std::uint64_t unsent = local.strays->unsent.value_or(0);
    // With no word from the peer, the tags and the kernel say what they can.
    SideCounts peer = remote;
    if (!peer.sent && lost_inward) peer.sent = Count{.total = local.received->total + *lost_inward};
    if (!peer.received && local.sent && unsent > 0)
      peer.received = Count{.total = local.sent->total - std::min(local.sent->total, unsent)};

    auto result = measure_bandwidth({.timed = config_.timing.has_value(),
                                     .reliable = false,
                                     .bidirectional = sends && receiver_ != nullptr,
                                     .paced = config_.is_paced},
                                    local, peer);
    // Frames that came all at once have no rate, but they have their count.
    if (!result && local.received && local.received->total > 0)
      result = {.size_bytes = local.size_bytes, .messages = local.received->total, .partial = true};
    if (!result) return result;
    result->is_confirmed = !sends || remote.received;
    // The tags and the kernel each give a total, but a period's result has only its own loss.
    if (config_.endless) {
      result->lost = lost_in_period(unsent, lost_inward);
    } else {
      if (!result->lost && lost_inward > 0) result->lost = lost_inward;
      if (!sends && unsent > 0) result->lost = result->lost.value_or(0) + unsent;
    }
    result->is_overload_test = is_overload_test();
    if (receiver_ != nullptr) result->frames_before_joining = receiver_->frames_before_joining();
    result->strays = *local.strays + remote.strays.value_or(Strays{});
    if (port_->raw.headers.has_ports()) result->flows = flows(*result, local, remote);
    if (config_.role.side == Side::client)
      add_directions(*result, local, remote);
    else
      add_directions(*result, remote, local);
    return result;
  }

 private:
  std::unique_ptr<Sender> make_sender(std::uint64_t for_each_qp, bool is_warm_up) {
    const std::uint64_t frames = for_each_qp * port_->tx->qps();
    auto transmitter =
        std::make_unique<FrameTransmitter>(*port_, context_, config_, frames, is_warm_up);
    transmitter_ = transmitter.get();
    StreamConfig config = config_;
    if (is_warm_up) {
      config.timing.reset();
      config.flow_control = FlowControl::none;
    }
    auto sender = std::make_unique<Sender>(context_, config, frames, std::move(transmitter));
    if (is_warm_up) sender->mark_as_warm_up();
    return sender;
  }

  [[nodiscard]] std::uint64_t foreign() const {
    return receiver_ != nullptr ? receiver_->rx_state().foreign() : 0;
  }

  std::optional<std::uint64_t> lost_in_period(std::uint64_t unsent,
                                              std::optional<std::uint64_t> lost_inward) {
    const std::uint64_t inward = lost_inward.value_or(0);
    const std::uint64_t known =
        inward - std::min(inward, std::exchange(lost_in_earlier_periods_, inward)) + unsent;
    const bool is_exact = lost_inward && transmitter_ == nullptr;
    return known > 0 || is_exact ? std::optional(known) : std::nullopt;
  }

  // A receiver goes by the sender's word, where its frames have room for that.
  [[nodiscard]] bool is_overload_test() const {
    const StreamKind told =
        receiver_ != nullptr ? receiver_->rx_state().kind() : StreamKind::unknown;
    if (told == StreamKind::unknown) return config_.tests_overload;
    return told == StreamKind::overload && (transmitter_ == nullptr || config_.tests_overload);
  }

  // The peer's receiver has counted what we sent, but only a control connection tells us that.
  [[nodiscard]] FlowResult outward(std::uint32_t flow, const SideCounts& remote) const {
    const std::uint64_t sent = transmitter_->sent_on(flow);
    FlowResult result{.flow = flow, .delivered = sent};
    if (flow < remote.flows.size()) {
      result.count = remote.flows[flow];
      result.delivered = result.count.messages;
    }
    result.count.messages = sent;
    if (sent == 0) result.count.lost = 0;
    return result;
  }

  // A flow is as bad as its worse direction, and is confirmed only if both are.
  static void add_inward(FlowResult& result, const FlowCount& inward) {
    FlowCount& count = result.count;
    const std::uint64_t known_loss = count.lost.value_or(0) + inward.lost.value_or(0);
    count.lost = known_loss > 0 ? std::optional(known_loss) : sum_of(count.lost, inward.lost);
    count.reordered = sum_of(count.reordered.value_or(0), inward.reordered);
    count.duplicated = sum_of(count.duplicated.value_or(0), inward.duplicated);
    if (!count.stopped_at) count.stopped_at = inward.stopped_at;
    result.delivered = std::min(*result.delivered, inward.messages);
  }

  [[nodiscard]] std::vector<FlowResult> flows(const Measurement& whole, const SideCounts& local,
                                              const SideCounts& remote) const {
    std::vector<FlowResult> results;
    for (std::uint32_t flow = 0; flow < port_->raw.flow_schedule.flows; ++flow) {
      if (transmitter_ == nullptr) {
        results.push_back(
            {.flow = flow, .count = local.flows[flow], .delivered = local.flows[flow].messages});
        continue;
      }
      results.push_back(outward(flow, remote));
      if (receiver_ != nullptr) add_inward(results.back(), local.flows[flow]);
    }
    if (results.size() == 1) {
      FlowResult& only = results.front();
      only.count.lost = whole.lost;
      if (receiver_ == nullptr && remote.flows.empty())
        *only.delivered -= std::min(*only.delivered, whole.lost.value_or(0));
    }
    rank(results);
    return results;
  }

  FramePort* port_;
  FrameTransmitter* transmitter_ = nullptr;
  FrameReceiver* receiver_ = nullptr;
  std::uint64_t lost_in_earlier_periods_ = 0;
};

}  // namespace

std::unique_ptr<Loop> frame_stream(FramePort& port, const LoopContext& context,
                                   const StreamConfig& config) {
  return std::make_unique<FrameStream>(port, context, config);
}

}  // namespace perftest
