#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "backend/frames/request_book.h"
#include "loops/pacer.h"
#include "stats/running_time.h"
#include "stats/samples.h"

namespace perftest {
namespace {

// The client of raw_ethernet_burst_lat. A request is `reply_every` frames on one flow, and is timed
// from just before its last frame is posted. With no rate limit, a burst waits for the last one's
// replies.
class TimedBursts final : public Loop {
 public:
  TimedBursts(const LoopContext& context, const StreamConfig& round)
      : context_(context),
        round_(round),
        inbox_(&*context.wire->inbox),
        outbox_(&*context.wire->outbox),
        flow_schedule_(context.wire->raw.flow_schedule),
        pacer_(Pacer::of(round.pace, context.clock->rate())),
        // No flow is called slow here: a sample depends on its place in the burst.
        book_(context.wire->raw, context.clock->rate()),
        samples_(round.left_out, round.keeps_samples ? round.iterations / flow_schedule_.burst : 0),
        warms_up_(round.added_warm_up > 0) {}

  void lead(Ticks /*start*/) override {
    const auto contact = make_contact(context_, round_);
    if (!contact) return;
    contact_ = *contact;
    book_.open(contact_);
    book_.enter({.sequence = contact_.next - 1, .warm_up = warms_up_});
    if (contact_.gives_sample) sample(contact_.next - 1, contact_.answered_at - contact_.sent_at);
    first_ = contact_.first;
    next_ = contact_.next;
    if (warms_up_) {
      run(first_ + round_.added_warm_up);
      if (context_.stop->raised()) return;
      first_ = next_ = 0;
      warms_up_ = false;
    }
    began_at_ = context_.clock->now();
    run(first_ + round_.iterations);
  }

  void follow() override {}

  [[nodiscard]] SideCounts side_counts() const override {
    return {.size_bytes = round_.message.bytes,
            .sent = Count{.total = warms_up_ ? 0 : next_ - first_},
            .pings_lost = book_.lost(),
            .strays = context_.wire->strays(),
            .stopped_at = book_.stopped_at(context_.wire->raw.burst / flow_schedule_.burst)};
  }

  [[nodiscard]] std::optional<Measurement> row(const SideCounts& local,
                                               const SideCounts& remote) override {
    Measurement row{.size_bytes = local.size_bytes,
                    .messages = local.sent->total,
                    .lost = local.pings_lost,
                    .partial = local.partial || remote.partial,
                    .strays = *local.strays + remote.strays.value_or(Strays{})};
    if (row.messages == 0) return std::nullopt;
    if (remote.received && !row.partial)
      row.lost = std::max(*row.lost, row.messages - std::min(row.messages, remote.received->total));
    if (can_pair_replies_)
      row.latency = samples_.take(LatencyKind::half_round_trip, context_.clock->rate());
    if (last_reading_ > began_at_) {
      row.seconds = context_.clock->rate().seconds(
          std::max(last_reading_, pacer_ && !row.partial ? pacer_->end_of(row.messages) : Ticks{}) -
          began_at_);
      row.messages_per_second = static_cast<double>(row.messages) / *row.seconds;
    }
    row.outward_per_second = row.messages_per_second;
    if (can_pair_replies_) row.flows = book_.flows(first_, next_, row.latency);
    return row;
  }

 private:
  static constexpr std::uint64_t most_outstanding = 1U << 16U;
  static constexpr Ticks settled = Ticks::never();

  [[nodiscard]] std::uint64_t requests_sent() const { return next_ / flow_schedule_.burst; }
  [[nodiscard]] std::uint64_t last_frame_of(std::uint64_t request) const {
    return ((request + 1) * flow_schedule_.burst) - 1;
  }
  [[nodiscard]] Ticks& departure(std::uint64_t request) {
    return departures_[request % most_outstanding];
  }

  // Until the frames before `end` have been sent, and each request is answered or given up.
  void run(std::uint64_t end) {
    const std::uint64_t start = next_;
    oldest_ = requests_sent();
    Ticks busy_at = context_.clock->now();
    if (pacer_) pacer_->start(busy_at);
    std::uint64_t due = start;
    for (std::uint32_t idle_polls = 0; !context_.stop->raised();) {
      const Ticks now = last_reading_ = context_.clock->now();
      const bool heard = take_replies();
      const bool completed = outbox_->collect();
      // A pause of our own starts the wait for every reply anew.
      const Ticks running = running_.at(now);
      if (std::exchange(paused_, now - running) != now - running) resumed_at_ = now;
      retire(heard ? Ticks{} : now);
      const bool is_settled = oldest_ == requests_sent() && outbox_->is_empty();
      if (is_settled && next_ >= end) return;

      if (pacer_)
        due = start + pacer_->due(now, next_ - start, end - start);
      else if (next_ == due && is_settled)
        due += context_.wire->raw.burst;
      if (post(std::min(due, end), end) || heard || completed) {
        busy_at = now;
      } else if (++idle_polls % context_.idle->polls() == 0) {
        outbox_->check_progress(now);
        context_.idle->rest(busy_at);
      }
    }
  }

  // One list, so that replies are looked for between posts.
  bool post(std::uint64_t due, std::uint64_t end) {
    const std::uint64_t last = std::min(due, next_ + round_.list.length);
    if (next_ >= last || (last / flow_schedule_.burst) - oldest_ > most_outstanding ||
        !outbox_->make_room(0))
      return false;
    const std::uint64_t first_request = requests_sent();
    for (; next_ < last; ++next_) {
      Tag tag{.sequence = next_,
              .flows = static_cast<std::uint16_t>(flow_schedule_.flows),
              .burst = static_cast<std::uint16_t>(flow_schedule_.burst),
              .warm_up = warms_up_,
              .wants_reply = (next_ + 1) % flow_schedule_.burst == 0};
      if (due == end && end - next_ <= Tag::closing_frames && !warms_up_)
        tag.frames_left = static_cast<std::uint8_t>(end - next_ - 1);
      outbox_->add(0, flow_schedule_.flow_of(next_), tag);
    }
    const Ticks now = context_.clock->now();
    outbox_->flush();
    for (std::uint64_t request = first_request; request < requests_sent(); ++request)
      departure(request) = now;
    context_.progress->show_sent(next_);
    if (!warms_up_) context_.series->observe(now, next_);
    return true;
  }

  // False unless one was the peer's.
  bool take_replies() {
    const std::span<const ibv_wc> arrivals = poll(inbox_->completions(), completions_);
    if (arrivals.empty()) return false;
    const Ticks now = context_.clock->now();
    book_.set_time(now);
    bool heard = false;
    for (const ibv_wc& completion : arrivals) {
      const ClassifiedFrame seen = inbox_->open(completion).seen;
      inbox_->replace(completion);
      if (seen.frame_class == FrameClass::ours) heard = credit(seen.tag, now) || heard;
    }
    if (heard) silent_since_.reset();
    return heard;
  }

  bool credit(const std::optional<Tag>& tag, Ticks now) {
    if (tag.has_value() != contact_.is_tagged || (!tag && oldest_ == requests_sent())) {
      ++inbox_->strays().foreign;
      return false;
    }
    // An echo server returns every frame.
    if (tag &&
        (tag->opening || !tag->wants_reply || tag->warm_up != warms_up_ || tag->sequence >= next_))
      return false;
    const bool is_new = tag && book_.enter(*tag);
    const std::uint64_t request = tag ? tag->sequence / flow_schedule_.burst : oldest_++;
    if (is_new && request < oldest_) book_.came_late(tag->sequence);
    if ((tag && request < oldest_) || departure(request) == settled) return false;
    book_.answered(last_frame_of(request));
    sample(last_frame_of(request), now - std::exchange(departure(request), settled));
    return true;
  }

  void sample(std::uint64_t sequence, Ticks gap) {
    if (samples_.record(gap, !warms_up_)) book_.sample(sequence, gap);
  }

  // Passes over requests that have been answered, and gives up those that were overdue at `now`.
  void retire(Ticks now) {
    const Ticks timeout = context_.clock->rate().ticks(context_.wire->patience());
    for (; oldest_ < requests_sent(); ++oldest_) {
      const Ticks sent_at = departure(oldest_);
      if (sent_at == settled) continue;
      if (now <=
          std::max(sent_at, resumed_at_) +
              std::min(timeout, std::max(contact_.patience, Ticks{10 * samples_.longest().count})))
        return;
      book_.lose(last_frame_of(oldest_));
      can_pair_replies_ = contact_.is_tagged;
      if (!can_pair_replies_)
        throw Error("a reply was lost",
                    "without tags, the others cannot be paired with their frames",
                    "run perftest-ng on both sides, with a --size (-s) that has room for a tag");
      if (!silent_since_) silent_since_ = sent_at;
      if (now > std::max(*silent_since_, resumed_at_) + timeout) throw context_.wire->silence(true);
    }
  }

  LoopContext context_;
  StreamConfig round_;
  Inbox* inbox_;
  Outbox* outbox_;
  FlowSchedule flow_schedule_;
  std::optional<Pacer> pacer_;
  FlowStats book_;
  Samples samples_;
  Contact contact_;

  bool warms_up_;
  std::uint64_t first_ = 0;
  std::uint64_t next_ = 0;
  std::uint64_t oldest_ = 0;  // request that is not settled
  std::vector<Ticks> departures_ = std::vector(most_outstanding, settled);
  bool can_pair_replies_ = true;
  std::optional<Ticks> silent_since_;
  Ticks began_at_;
  Ticks last_reading_;
  RunningTime running_{context_.clock->rate()};
  Ticks paused_;
  Ticks resumed_at_;
  std::array<ibv_wc, Queues::poll_batch> completions_{};
};

}  // namespace

std::unique_ptr<Loop> timed_bursts(const LoopContext& context, const StreamConfig& round) {
  return std::make_unique<TimedBursts>(context, round);
}

}  // namespace perftest
