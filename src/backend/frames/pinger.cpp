#include "backend/frames/pinger.h"

#include <algorithm>
#include <utility>

namespace perftest {

Pinger::Pinger(const LoopContext& context, const StreamConfig& round)
    : context_(context),
      round_(round),
      inbox_(&*context.wire->inbox),
      outbox_(&*context.wire->outbox),
      flow_schedule_(context.wire->raw.flow_schedule),
      book_(context.wire->raw, context.clock->rate()),
      warm_up_left_(round.added_warm_up),
      left_(round.timing ? no_limit : round.iterations),
      awaited_{.flows = static_cast<std::uint16_t>(flow_schedule_.flows),
               .warm_up = warm_up_left_ > 0,
               .wants_reply = true} {}

// The first ping is `await`'s to send, as it may take several tries. So is the one after a pause.
void Pinger::send() {
  if (contact_ && left_ != 0 && !wants_reprobe()) send_next(false);
}

// The last pings of a counted run tell the peer that it is over, so probes must come before them.
bool Pinger::wants_reprobe() const {
  return left_ == Tag::closing_frames && !has_reprobed_ && warm_up_left_ == 0 &&
         contact_->is_tagged && book_.can_tell_speed(round_.iterations - left_);
}

// A peer that echoes no tags would count the probes, so there the samples alone must do.
void Pinger::reprobe() {
  has_reprobed_ = true;
  keep_books();
  const SlowSuspects suspects = book_.slow_suspects();
  if (contact_->is_tagged)
    book_.name_slow(confirm_slow_flows(context_, suspects));
  else
    book_.name_slow(book_.steadily_slow(suspects));
}

void Pinger::conclude() {
  if (!contact_) return;
  keep_books();
  // Those that were not waited for may yet be answered, if only too late.
  const Ticks now = context_.clock->now();
  if (book_.has_skipped())
    spin_until(context_, now, now + Ticks{3 * contact_->patience.count}, [&] {
      if (!poll_one(inbox_->completions(), arrival_)) return false;
      static_cast<void>(is_answer(inbox_->open(arrival_).seen));
      inbox_->replace(arrival_);
      return !book_.has_skipped();
    });
  if (!has_reprobed_ && (round_.timing || !contact_->is_tagged) && !book_.stopped_at(0)) reprobe();
}

void Pinger::send_next(bool has_paused) {
  Tag tag = awaited_;
  tag.warm_up = warm_up_left_ > 0;
  if (awaited_.warm_up && !tag.warm_up) next_ = 0;
  tag.sequence = next_++;
  tag.after_loss = after_loss_ || has_paused;
  if (tag.warm_up)
    --warm_up_left_;
  else if (--left_ < Tag::closing_frames)
    tag.frames_left = static_cast<std::uint8_t>(left_);
  post(tag);
}

// The books are kept while the ping is in flight.
void Pinger::post(const Tag& tag) {
  if (!await_room(context_)) return;
  outbox_->add(0, flow_schedule_.flow_of(tag.sequence), tag);
  outbox_->flush();
  keep_books();
  awaited_ = tag;
  is_awaiting_ = true;
}

void Pinger::keep_books() {
  if (!std::exchange(has_books_to_keep_, false)) return;
  inbox_->replace(arrival_);
  book_.answered(answered_);
  book_.enter(awaited_);
}

bool Pinger::sent() const {
  await_departure(context_);
  return true;
}

bool Pinger::answered() {
  if (!is_awaiting_) return false;
  outbox_->collect();
  for (std::uint32_t polls = inbox_->batch();
       polls != 0 && poll_one(inbox_->completions(), arrival_); --polls) {
    if (!is_answer(inbox_->open(arrival_).seen)) {
      inbox_->replace(arrival_);
      continue;
    }
    answered_ = awaited_.sequence;
    is_awaiting_ = false;
    gives_sample_ = !std::exchange(after_loss_, false) || contact_->is_tagged;
    has_books_to_keep_ = true;
    if (gives_sample_) [[likely]]
      return true;

    // With no tag, this may be the lost ping's answer. The next ping waits for the other to pass.
    keep_books();
    const Ticks now = context_.clock->now();
    if (spin_until(context_, now, now + Ticks{contact_->patience.count / 4},
                   [&] { return poll_one(inbox_->completions(), arrival_); }))
      inbox_->replace(arrival_);
    return true;
  }
  return false;
}

bool Pinger::is_answer(const ClassifiedFrame& seen) {
  if (seen.frame_class != FrameClass::ours) return false;
  if (!seen.tag) {
    if (contact_->is_tagged) ++inbox_->strays().foreign;
    return !contact_->is_tagged;
  }
  contact_->is_tagged = true;
  if (seen.tag->opening) return false;
  const std::uint64_t sequence = seen.tag->sequence;
  if (is_awaiting_ && sequence == awaited_.sequence && seen.tag->warm_up == awaited_.warm_up)
    return true;
  if (sequence < next_ && book_.enter(*seen.tag) && !book_.take_back_loss(sequence))
    book_.came_late(sequence);
  return false;
}

Wait Pinger::await(Ticks& sent_at, Ticks slowest) {
  if (!contact_) return open(sent_at);
  if (!is_awaiting_ && wants_reprobe()) {
    reprobe();
    sent_at = context_.clock->now();
    send_next(true);
  }
  if (!is_awaiting_) return Wait::over;
  if (!after_loss_) silent_since_ = sent_at;
  book_.set_time(sent_at);
  if (contact_->is_tagged && !awaited_.warm_up && !book_.is_worth_waiting_for(awaited_.sequence)) {
    book_.skip(awaited_.sequence);
    is_awaiting_ = false;
    after_loss_ = true;
    return Wait::lost;
  }
  const TickRate rate = context_.clock->rate();
  const Ticks lost_at = sent_at + std::max(contact_->patience, Ticks{10 * slowest.count});
  const Ticks given_up_at = std::max(silent_since_ + rate.ticks(context_.wire->patience()),
                                     sent_at + rate.ticks(least_loss_timeout));
  if (spin_until(context_, sent_at, std::min(lost_at, given_up_at), [&] { return answered(); }))
    return Wait::answered;
  if (context_.stop->raised()) return Wait::over;

  // perftest's responder leaves a timed run by its own clock, which started first.
  if (round_.timing && !contact_->is_tagged && !after_loss_ &&
      lost_at >= contact_->answered_at + rate.ticks(round_.timing->duration))
    return Wait::over;
  const Wait outcome = lose();
  if (given_up_at <= lost_at) throw context_.wire->silence(true);
  return outcome;
}

Wait Pinger::lose() {
  book_.lose(awaited_.sequence);
  is_awaiting_ = false;
  after_loss_ = true;
  if (outbox_->carries_tags() && !contact_->is_tagged)
    throw Error("a ping was lost",
                "the peer echoes no tags, and a stock perftest cannot go on after that");
  return Wait::lost;
}

Wait Pinger::open(Ticks& sent_at) {
  contact_ = make_contact(context_, round_);
  if (!contact_) return Wait::over;
  book_.open(*contact_);
  sent_at = contact_->sent_at;
  gives_sample_ = contact_->gives_sample;
  next_ = contact_->next;
  answered_ = awaited_.sequence = next_ - 1;
  book_.enter(awaited_);
  std::uint64_t& left = awaited_.warm_up ? warm_up_left_ : left_;
  left -= std::min(left, next_ - contact_->first);
  if (!awaited_.warm_up) first_ = contact_->first;
  return Wait::answered;
}

// No ping of a timed run knew that it was the last, so one more frame says so.
void Pinger::finish() {
  keep_books();
  if (!round_.timing || round_.role.peer != PeerKind::unknown || !contact_ || !contact_->is_tagged)
    return;
  constexpr std::uint64_t most_tries = 4;
  for (std::uint64_t tries = 0;
       tries < most_tries && await_room(context_) && !context_.stop->raised(); ++tries) {
    const Tag farewell{.sequence = next_,
                       .flows = awaited_.flows,
                       .warm_up = true,
                       .wants_reply = true,
                       .frames_left = 0};
    outbox_->add(0, flow_schedule_.flow_of(answered_ + tries), farewell);
    outbox_->flush();
    const Ticks now = context_.clock->now();
    const auto echoed = [&] {
      if (!poll_one(inbox_->completions(), arrival_)) return false;
      const bool is_echo = inbox_->open(arrival_).seen.tag == farewell;
      inbox_->replace(arrival_);
      return is_echo;
    };
    if (spin_until(context_, now, now + contact_->patience, echoed)) break;
  }
  await_departure(context_);
}

void Pinger::add_to(SideCounts& side_counts) const {
  side_counts.sent = Count{.total = end() - first_};
  side_counts.pings_lost = book_.lost();
  side_counts.stopped_at = book_.stopped_at(0);
  side_counts.strays = context_.wire->strays();
}

}  // namespace perftest
