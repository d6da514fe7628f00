#include "backend/frames/contact.h"

#include <algorithm>
#include <vector>

namespace perftest {
namespace {

class Search {
 public:
  Search(const LoopContext& context, const StreamConfig& round)
      : context_(context), round_(&round), flow_schedule_(context.wire->raw.flow_schedule) {
    contact_.patience = context.clock->rate().ticks(least_loss_timeout);
  }

  std::optional<Contact> run() {
    const Ticks deadline =
        context_.clock->now() + context_.clock->rate().ticks(context_.wire->patience());
    while (!attempt(deadline)) {
      if (context_.stop->raised()) return std::nullopt;
      if (context_.clock->now() >= deadline) throw context_.wire->silence(false);
    }
    contact_.answered_at = context_.clock->now();
    contact_.gives_sample = contact_.first == 0;
    if (!contact_.is_tagged && contact_.first > 0) count_other_answers();
    contact_.first_lost = contact_.first - (tries_lost() * flow_schedule_.burst);
    return contact_;
  }

 private:
  bool attempt(Ticks deadline) {
    Outbox& outbox = *context_.wire->outbox;
    contact_.first = contact_.next;
    contact_.next += flow_schedule_.burst;
    for (std::uint64_t frame = contact_.first; frame < contact_.next; ++frame) {
      if (!await_room(context_)) return false;
      Tag tag{.sequence = frame,
              .flows = static_cast<std::uint16_t>(flow_schedule_.flows),
              .burst = static_cast<std::uint16_t>(flow_schedule_.burst),
              .opening = true,
              .warm_up = round_->added_warm_up > 0,
              .wants_reply = frame + 1 == contact_.next};
      if (tag.wants_reply && !tag.warm_up && round_->iterations == flow_schedule_.burst)
        tag.frames_left = 0;
      outbox.add(0, flow_schedule_.flow_of(frame), tag);
    }
    contact_.sent_at = context_.clock->now();
    outbox.flush();
    tries_.push_back(contact_.sent_at);
    // A late answer doubles the timeout while this waits.
    for (Ticks waited; waited < contact_.patience;) {
      waited = contact_.patience;
      if (spin_until(context_, contact_.sent_at, std::min(deadline, contact_.sent_at + waited),
                     [&] { return answered(); }))
        return true;
    }
    return false;
  }

  bool answered() {
    Inbox& inbox = *context_.wire->inbox;
    context_.wire->outbox->collect();
    ibv_wc completion{};
    for (std::uint32_t polls = inbox.batch();
         polls != 0 && poll_one(inbox.completions(), completion); --polls) {
      const ClassifiedFrame seen = inbox.open(completion).seen;
      inbox.replace(completion);
      if (seen.frame_class != FrameClass::ours) continue;
      contact_.is_tagged = seen.tag.has_value();
      if (seen.tag)
        listened_for_ = context_.clock->rate().ticks(std::chrono::duration_cast<Duration>(
            std::chrono::duration<double>(seen.tag->listening_seconds())));
      if (!seen.tag || seen.tag->sequence + 1 == contact_.next) return true;
      has_late_answer_ = true;
      if (seen.tag->opening && contact_.patience < Ticks::never())
        contact_.patience = contact_.patience + contact_.patience;
    }
    return false;
  }

  // Those that left while the server listened. On a slow path they were only late.
  [[nodiscard]] std::uint64_t tries_lost() const {
    if (!contact_.is_tagged || has_late_answer_ || round_->added_warm_up > 0) return 0;
    const bool was_ready = round_->role.peer == PeerKind::perftest_ng;
    return static_cast<std::uint64_t>(
        std::count_if(tries_.begin(), tries_.end() - 1, [&](Ticks sent_at) {
          return was_ready || sent_at + listened_for_ > contact_.answered_at;
        }));
  }

  // A peer that does not echo the tags may answer earlier tries too. It has counted those, and
  // their answers must not be taken for later requests'.
  void count_other_answers() {
    const Ticks between_tries = contact_.patience;
    const Ticks quiet = between_tries + Ticks{between_tries.count / 2};
    for (Ticks now = contact_.answered_at;
         contact_.first > 0 && spin_until(context_, now, now + quiet, [&] { return answered(); });
         now = context_.clock->now()) {
      contact_.first -= flow_schedule_.burst;
      contact_.patience = contact_.patience + between_tries + between_tries;
    }
  }

  LoopContext context_;
  const StreamConfig* round_;
  FlowSchedule flow_schedule_;
  Contact contact_;
  std::vector<Ticks> tries_;
  Ticks listened_for_;
  bool has_late_answer_ = false;
};

}  // namespace

std::optional<Contact> make_contact(const LoopContext& context, const StreamConfig& round) {
  return Search(context, round).run();
}

}  // namespace perftest
