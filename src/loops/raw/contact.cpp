#include "loops/raw/contact.h"

#include <algorithm>
#include <vector>

namespace perftest {
namespace {

class Search {
 public:
  Search(const Bench& bench, const Round& round)
      : bench_(bench), round_(&round), rotation_(bench.wire->raw.rotation) {
    contact_.patience = bench.clock->rate().ticks(least_patience);
  }

  std::optional<Contact> run() {
    const Ticks deadline =
        bench_.clock->now() + bench_.clock->rate().ticks(bench_.wire->patience());
    while (!attempt(deadline)) {
      if (bench_.stop->raised()) return std::nullopt;
      if (bench_.clock->now() >= deadline) throw bench_.wire->silence(false);
    }
    contact_.answered_at = bench_.clock->now();
    contact_.gives_sample = contact_.first == 0;
    if (!contact_.is_tagged && contact_.first > 0) count_other_answers();
    contact_.first_lost = contact_.first - (tries_lost() * rotation_.burst);
    return contact_;
  }

 private:
  bool attempt(Ticks deadline) {
    Outbox& outbox = *bench_.wire->outbox;
    contact_.first = contact_.next;
    contact_.next += rotation_.burst;
    for (std::uint64_t frame = contact_.first; frame < contact_.next; ++frame) {
      if (!await_room(bench_)) return false;
      Tag tag{.sequence = frame,
              .flows = static_cast<std::uint16_t>(rotation_.flows),
              .burst = static_cast<std::uint16_t>(rotation_.burst),
              .opening = true,
              .warm_up = round_->added_warm_up > 0,
              .wants_reply = frame + 1 == contact_.next};
      if (tag.wants_reply && !tag.warm_up && round_->iterations == rotation_.burst)
        tag.frames_left = 0;
      outbox.add(0, rotation_.flow_of(frame), tag);
    }
    contact_.sent_at = bench_.clock->now();
    outbox.flush();
    tries_.push_back(contact_.sent_at);
    // A late answer doubles the patience while this waits.
    for (Ticks waited; waited < contact_.patience;) {
      waited = contact_.patience;
      if (spin_until(bench_, contact_.sent_at, std::min(deadline, contact_.sent_at + waited),
                     [&] { return answered(); }))
        return true;
    }
    return false;
  }

  bool answered() {
    Inbox& inbox = *bench_.wire->inbox;
    bench_.wire->outbox->collect();
    ibv_wc completion{};
    for (std::uint32_t polls = inbox.batch();
         polls != 0 && poll_one(inbox.completions(), completion); --polls) {
      const Inspection seen = inbox.open(completion).seen;
      inbox.replace(completion);
      if (seen.fit != Fit::ours) continue;
      contact_.is_tagged = seen.tag.has_value();
      if (seen.tag)
        listened_for_ = bench_.clock->rate().ticks(std::chrono::duration_cast<Duration>(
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
         contact_.first > 0 && spin_until(bench_, now, now + quiet, [&] { return answered(); });
         now = bench_.clock->now()) {
      contact_.first -= rotation_.burst;
      contact_.patience = contact_.patience + between_tries + between_tries;
    }
  }

  Bench bench_;
  const Round* round_;
  Rotation rotation_;
  Contact contact_;
  std::vector<Ticks> tries_;
  Ticks listened_for_;
  bool has_late_answer_ = false;
};

}  // namespace

std::optional<Contact> make_contact(const Bench& bench, const Round& round) {
  return Search(bench, round).run();
}

}  // namespace perftest
