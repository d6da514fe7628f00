#include <optional>

#include "backend/frames/request_book.h"
#include "loops/request_loop.h"

namespace perftest {
namespace {

// The frames of raw_ethernet_lat under --load or --timestamps. Their tags number them.
class FrameRequests {
 public:
  static constexpr std::uint64_t closing = Tag::closing_frames;

  FrameRequests(const LoopContext& context, const StreamConfig& round)
      : context_(context),
        round_(round),
        inbox_(&*context.wire->inbox),
        outbox_(&*context.wire->outbox),
        flow_schedule_(context.wire->raw.flow_schedule),
        book_(context.wire->raw, context.clock->rate()) {}

  [[nodiscard]] std::optional<std::uint64_t> open() {
    const auto contact = make_contact(context_, round_);
    if (!contact) return std::nullopt;
    if (!contact->is_tagged)
      throw Error("--load and --timestamps need their frames' tags echoed", {},
                  "run perftest-ng on both sides, with a --size (-s) that has room for a tag");
    contact_ = *contact;
    book_.open(contact_);
    book_.enter({.sequence = contact_.next - 1});
    return contact_.next - contact_.first;
  }

  [[nodiscard]] static std::uint32_t window() { return 1U << 16U; }
  [[nodiscard]] bool is_quiet() const { return outbox_->is_empty(); }

  [[nodiscard]] bool prepare(std::uint64_t /*number*/) {
    if (outbox_->make_room(0)) return true;
    outbox_->check_progress(context_.clock->now());
    return false;
  }

  void post(std::uint64_t number, std::uint64_t left) {
    // A server that was not told of --load would take the gaps between frames for samples.
    Tag tag{.sequence = contact_.next + number,
            .flows = static_cast<std::uint16_t>(flow_schedule_.flows),
            .after_loss = round_.load.has_value(),
            .wants_reply = true};
    // A server waits only a second after one of the closing frames.
    constexpr double slowest_to_announce = 100;
    if (left == 0 ||
        (left < closing &&
         (round_.timing || round_.load.value_or(slowest_to_announce) >= slowest_to_announce)))
      tag.frames_left = static_cast<std::uint8_t>(left);
    outbox_->add(0, flow_schedule_.flow_of(tag.sequence), tag);
    outbox_->flush();
    posted_ = number + 1;
  }

  bool collect(const auto& answered) {
    outbox_->collect();
    ibv_wc completion{};
    if (!poll_answer(context_, inbox_->completions(), completion)) return false;
    const ClassifiedFrame seen = inbox_->open(completion).seen;
    inbox_->replace(completion);
    const auto& tag = seen.tag;
    if (seen.frame_class != FrameClass::ours || !tag || tag->opening ||
        tag->sequence - contact_.next >= posted_)
      return false;
    const bool is_awaited = answered(tag->sequence - contact_.next);
    if (flow_schedule_.flows > 1) book_.set_time(context_.clock->now());
    const bool is_new = book_.enter(*tag);
    if (is_awaited) book_.answered(tag->sequence);
    if (is_new && !is_awaited) book_.came_late(tag->sequence);
    silent_since_.reset();
    return true;
  }

  [[nodiscard]] bool may_reprobe(std::uint64_t requests) const {
    return book_.can_tell_speed(requests);
  }
  void reprobe() { book_.name_slow(confirm_slow_flows(context_, book_.slow_suspects())); }

  void lost(std::uint64_t number, Ticks now) {
    book_.lose(contact_.next + number);
    if (!silent_since_) silent_since_ = now;
    if (now > *silent_since_ + context_.clock->rate().ticks(context_.wire->patience()))
      throw context_.wire->silence(true);
  }

  void sampled(std::uint64_t number, Ticks sample) { book_.sample(contact_.next + number, sample); }

  void add_to(SideCounts& side_counts) const {
    side_counts.pings_lost = book_.lost();
    side_counts.strays = context_.wire->strays();
  }

  void add_to(Measurement& row, const SideCounts& local, const SideCounts& remote) const {
    row.strays = *local.strays + remote.strays.value_or(Strays{});
    row.flows = book_.flows(contact_.first, contact_.next + posted_, row.latency);
  }

 private:
  LoopContext context_;
  StreamConfig round_;
  Inbox* inbox_;
  Outbox* outbox_;
  FlowSchedule flow_schedule_;
  FlowStats book_;
  Contact contact_;
  std::uint64_t posted_ = 0;
  std::optional<Ticks> silent_since_;
};

}  // namespace

std::unique_ptr<Loop> frame_requests(const LoopContext& context, const StreamConfig& round) {
  return std::make_unique<RequestLoop<FrameRequests>>(context, round, *context.clock,
                                                      *context.idle);
}

}  // namespace perftest
