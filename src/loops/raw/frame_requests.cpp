#include <optional>

#include "loops/raw/request_book.h"
#include "loops/request_loop.h"

namespace perftest {
namespace {

// The frames of raw_ethernet_lat under --load or --timestamps. Their tags number them.
class FrameRequests {
 public:
  static constexpr std::uint64_t closing = Tag::closing_frames;

  FrameRequests(const Bench& bench, const Round& round)
      : bench_(bench),
        round_(round),
        inbox_(&*bench.wire->inbox),
        outbox_(&*bench.wire->outbox),
        rotation_(bench.wire->raw.rotation),
        book_(bench.wire->raw, bench.clock->rate()) {}

  [[nodiscard]] std::optional<std::uint64_t> open() {
    const auto contact = make_contact(bench_, round_);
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
    outbox_->check_progress(bench_.clock->now());
    return false;
  }

  void post(std::uint64_t number, std::uint64_t left) {
    // A server that was not told of --load would take the gaps between frames for samples.
    Tag tag{.sequence = contact_.next + number,
            .flows = static_cast<std::uint16_t>(rotation_.flows),
            .after_loss = round_.load.has_value(),
            .wants_reply = true};
    // A server waits only a second after one of the closing frames.
    constexpr double slowest_to_announce = 100;
    if (left == 0 ||
        (left < closing &&
         (round_.timing || round_.load.value_or(slowest_to_announce) >= slowest_to_announce)))
      tag.frames_left = static_cast<std::uint8_t>(left);
    outbox_->add(0, rotation_.flow_of(tag.sequence), tag);
    outbox_->flush();
    posted_ = number + 1;
  }

  bool collect(const auto& answered) {
    outbox_->collect();
    ibv_wc completion{};
    if (!poll_answer(bench_, inbox_->completions(), completion)) return false;
    const Inspection seen = inbox_->open(completion).seen;
    inbox_->replace(completion);
    const auto& tag = seen.tag;
    if (seen.fit != Fit::ours || !tag || tag->opening || tag->sequence - contact_.next >= posted_)
      return false;
    const bool is_awaited = answered(tag->sequence - contact_.next);
    if (rotation_.flows > 1) book_.set_time(bench_.clock->now());
    const bool is_new = book_.enter(*tag);
    if (is_awaited) book_.answered(tag->sequence);
    if (is_new && !is_awaited) book_.came_late(tag->sequence);
    silent_since_.reset();
    return true;
  }

  [[nodiscard]] bool may_reprobe(std::uint64_t requests) const {
    return book_.can_tell_speed(requests);
  }
  void reprobe() { book_.name_slow(confirm_slow_flows(bench_, book_.slow_suspects())); }

  void lost(std::uint64_t number, Ticks now) {
    book_.lose(contact_.next + number);
    if (!silent_since_) silent_since_ = now;
    if (now > *silent_since_ + bench_.clock->rate().ticks(bench_.wire->patience()))
      throw bench_.wire->silence(true);
  }

  void sampled(std::uint64_t number, Ticks sample) { book_.sample(contact_.next + number, sample); }

  void add_to(Tally& tally) const {
    tally.pings_lost = book_.lost();
    tally.strays = bench_.wire->strays();
  }

  void add_to(Row& row, const Tally& local, const Tally& remote) const {
    row.strays = *local.strays + remote.strays.value_or(Strays{});
    row.flows = book_.flows(contact_.first, contact_.next + posted_, row.latency);
  }

 private:
  Bench bench_;
  Round round_;
  Inbox* inbox_;
  Outbox* outbox_;
  Rotation rotation_;
  RequestBook book_;
  Contact contact_;
  std::uint64_t posted_ = 0;
  std::optional<Ticks> silent_since_;
};

}  // namespace

std::unique_ptr<Traffic> frame_requests(const Bench& bench, const Round& round) {
  return std::make_unique<RequestLoop<FrameRequests>>(bench, round, *bench.clock, *bench.idle);
}

}  // namespace perftest
