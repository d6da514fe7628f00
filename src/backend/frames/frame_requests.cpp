#include <algorithm>
#include <cstdint>
#include <memory>

#include "backend/frames/flow_stats.h"
#include "backend/frames/frame_loops.h"
#include "backend/frames/handshake.h"

namespace perftest {
namespace {

// The frames of raw_ethernet_burst_lat, and of raw_ethernet_lat under --load or --timestamps. A
// request is --reply_every frames on one flow, of which the last asks for a reply.
class FrameRequests final : public RequestPayload {
 public:
  FrameRequests(FramePort& port, const LoopContext& context, const StreamConfig& config)
      : port_(&port),
        context_(context),
        config_(config),
        flow_schedule_(port.raw.flow_schedule),
        flow_stats_(port.raw, context.clock->rate()),
        // A server waits only a second after a closing frame, so a slow client sends just one.
        is_quick_(
            !config.requests.burst &&
            (config.timing || (config.requests.load.value_or(100) >= 100 &&
                               config.requests.think_time <= std::chrono::milliseconds(10)))) {}

  std::optional<Opening> open() override {
    const auto handshake = shake_hands(*port_, context_, config_);
    if (!handshake) return std::nullopt;
    if (!handshake->is_tagged && !config_.requests.burst)
      throw Error("--load and --timestamps need their frames' tags echoed", {}, tag_advice);
    handshake_ = *handshake;
    const std::uint64_t opening = handshake_.next - handshake_.first;
    warm_up_ = config_.added_warm_up - std::min(config_.added_warm_up, opening);
    flow_stats_.open(handshake_);
    flow_stats_.enter({.sequence = handshake_.next - 1, .warm_up = config_.added_warm_up > 0});

    const Ticks round_trip = handshake_.answered_at - handshake_.sent_at;
    const LossTimer timer(handshake_.loss_timeout, context_.clock->rate().ticks(port_->timeout()));
    return Opening{.messages = opening,
                   .round_trip = handshake_.gives_sample ? std::optional(round_trip) : std::nullopt,
                   .loss_timer = timer};
  }

  [[nodiscard]] std::uint32_t max_outstanding() const override { return 1U << 16U; }
  [[nodiscard]] std::uint64_t closing_messages() const override { return Tag::closing_frames; }
  [[nodiscard]] bool is_quiet() const override { return port_->tx->is_empty(); }
  [[nodiscard]] double answer_age() override { return port_->queue.completion_age(); }

  bool prepare(std::uint64_t message, Remainder remainder) override {
    TxQueue& tx = *port_->tx;
    if (!tx.make_room(0)) {
      tx.check_progress(context_.clock->now());
      return false;
    }
    // A server that was not told of --load must not take the time between frames for a sample.
    Tag tag{.sequence = sequence_of(message),
            .flows = static_cast<std::uint16_t>(flow_schedule_.flows),
            .burst = static_cast<std::uint16_t>(flow_schedule_.burst),
            .warm_up = message < warm_up_,
            .after_loss = config_.requests.load.has_value(),
            .wants_reply = (message + 1) % flow_schedule_.burst == 0};
    if (remainder.messages < Tag::closing_frames && (remainder.is_due || is_quick_) && !tag.warm_up)
      tag.frames_left = static_cast<std::uint8_t>(remainder.messages);
    tx.add(0, flow_schedule_.flow_of(tag.sequence), tag);
    posted_ = message + 1;
    return true;
  }

  bool post() override {
    port_->tx->flush();
    return true;
  }

  bool collect(AnswerSink& sink) override {
    RxQueue& rx = *port_->rx;
    port_->tx->collect();
    const std::span<const ibv_wc> arrivals = rx.poll();
    if (arrivals.empty()) return false;
    const Ticks now = context_.clock->now();
    flow_stats_.set_time(now);
    bool has_heard = false;
    for (const ibv_wc& completion : arrivals) {
      const RecvDone done = rx.checked(completion);
      const ClassifiedFrame seen = rx.open(done).seen;
      if (seen.frame_class == FrameClass::ours)
        has_heard = take_reply(seen.tag, now, sink) || has_heard;
      rx.replace(done);
    }
    if (has_heard) silent_since_.reset();
    return has_heard;
  }

  // A burst's samples depend on their place in it, so there no flow is called slow.
  [[nodiscard]] bool wants_to_probe(std::uint64_t requests) const override {
    return !config_.requests.burst && flow_stats_.can_tell_speed(requests);
  }
  void probe_flows() override {
    flow_stats_.name_slow(confirm_slow_flows(*port_, context_, flow_stats_.slow_suspects()));
  }

  void lost(std::uint64_t request, Ticks now, Ticks waited) override {
    flow_stats_.lose(last_frame_of(request));
    can_pair_replies_ = handshake_.is_tagged;
    if (!can_pair_replies_)
      throw Error("a reply was lost", "without tags, the others cannot be paired with their frames",
                  tag_advice);
    if (!silent_since_) silent_since_ = now - waited;
    if (now > *silent_since_ + context_.clock->rate().ticks(port_->timeout()))
      throw port_->silence(true);
  }

  void sampled(std::optional<std::uint64_t> request, Ticks sample) override {
    flow_stats_.sample(request ? last_frame_of(*request) : handshake_.next - 1, sample);
  }

  void add_to(SideCounts& counts) const override {
    counts.sent->total = run_end() - run_start();
    counts.pings_lost = flow_stats_.lost();
    counts.strays = port_->strays();
    counts.flow_ends = flow_stats_.flow_ends();
    port_->add_places(counts);
    if (const auto burst = config_.requests.burst)
      counts.stopped_at = flow_stats_.stopped_at(*burst / flow_schedule_.burst);
  }

  void add_to(Measurement& result, const SideCounts& local,
              const SideCounts& remote) const override {
    result.strays = *local.strays + remote.strays.value_or(Strays{});
    // The loss of a frame that wanted no reply shows only at the server.
    if (config_.requests.burst && remote.received && !result.partial)
      result.lost = std::max(*result.lost,
                             result.messages - std::min(result.messages, remote.received->total));
    if (can_pair_replies_)
      result.flows = flow_stats_.flows(run_start(), run_end(), result.latency);
    else
      result.latency.reset();
    add_directions(result, local, remote);
    add_duplicated_pings(result, remote);
  }

 private:
  static constexpr const char* tag_advice =
      "run perftest-ng on both sides, with a --size (-s) that has room for a tag";

  // The frames of a warm-up follow the handshake's, and those after it are numbered from 0 again.
  [[nodiscard]] bool has_warm_up() const { return config_.added_warm_up > 0; }
  [[nodiscard]] std::uint64_t sequence_of(std::uint64_t message) const {
    return has_warm_up() && message >= warm_up_ ? message - warm_up_ : handshake_.next + message;
  }
  [[nodiscard]] std::optional<std::uint64_t> message_of(const Tag& tag) const {
    const std::uint64_t message =
        has_warm_up() && !tag.warm_up ? tag.sequence + warm_up_ : tag.sequence - handshake_.next;
    const bool was_sent = message < posted_ && tag.warm_up == (message < warm_up_);
    return was_sent ? std::optional(message) : std::nullopt;
  }
  [[nodiscard]] std::uint64_t last_frame_of(std::uint64_t request) const {
    return sequence_of(((request + 1) * flow_schedule_.burst) - 1);
  }
  [[nodiscard]] std::uint64_t run_start() const { return has_warm_up() ? 0 : handshake_.first; }
  [[nodiscard]] std::uint64_t run_end() const { return sequence_of(std::max(posted_, warm_up_)); }

  // False unless it answers one of our requests, in time or late.
  bool take_reply(const std::optional<Tag>& tag, Ticks now, AnswerSink& sink) {
    if (tag.has_value() != handshake_.is_tagged ||
        (!tag && untagged_replies_ == posted_ / flow_schedule_.burst)) {
      ++port_->rx->strays().foreign;
      return false;
    }
    // An echo server also returns the frames that want no reply.
    const auto message = tag && !tag->opening && tag->wants_reply ? message_of(*tag) : std::nullopt;
    if (tag && !message) return false;
    const std::uint64_t request = tag ? *message / flow_schedule_.burst : untagged_replies_++;
    const bool is_awaited = sink.take_answer(request, now);
    const bool is_new = tag && flow_stats_.enter(*tag);
    if (is_awaited) flow_stats_.answered(last_frame_of(request));
    if (is_new && !is_awaited) flow_stats_.came_late(tag->sequence);
    return true;
  }

  FramePort* port_;
  LoopContext context_;
  StreamConfig config_;
  FlowSchedule flow_schedule_;
  FlowStats flow_stats_;
  bool is_quick_;
  Handshake handshake_;
  std::uint64_t warm_up_ = 0;  // So many messages after the handshake's are still of the warm-up.
  std::uint64_t posted_ = 0;
  std::uint64_t untagged_replies_ = 0;
  bool can_pair_replies_ = true;
  std::optional<Ticks> silent_since_;
};

}  // namespace

std::unique_ptr<RequestPayload> frame_requests(FramePort& port, const LoopContext& context,
                                               const StreamConfig& config) {
  return std::make_unique<FrameRequests>(port, context, config);
}

}  // namespace perftest
