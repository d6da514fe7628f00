#include "backend/frames/handshake.h"

#include <algorithm>
#include <vector>

namespace perftest {
namespace {

class PeerSearch {
 public:
  PeerSearch(FramePort& port, const LoopContext& context, const StreamConfig& config)
      : port_(&port), context_(context), config_(&config), flow_schedule_(port.raw.flow_schedule) {
    handshake_.loss_timeout = context.clock->rate().ticks(LossTimer::least_timeout);
  }

  std::optional<Handshake> run() {
    const Ticks deadline = context_.clock->now() + context_.clock->rate().ticks(port_->timeout());
    while (!attempt(deadline)) {
      if (context_.stop->raised()) return std::nullopt;
      if (context_.clock->now() >= deadline) throw port_->silence(false);
    }
    handshake_.answered_at = context_.clock->now();
    handshake_.gives_sample = handshake_.first == 0;
    if (!handshake_.is_tagged && handshake_.first > 0) count_other_answers();
    handshake_.first_lost = handshake_.first - (tries_lost() * flow_schedule_.burst);
    return handshake_;
  }

 private:
  bool attempt(Ticks deadline) {
    TxQueue& tx = *port_->tx;
    handshake_.first = handshake_.next;
    handshake_.next += flow_schedule_.burst;
    for (std::uint64_t frame = handshake_.first; frame < handshake_.next; ++frame) {
      if (!port_->await_room()) return false;
      Tag tag{.sequence = frame,
              .flows = static_cast<std::uint16_t>(flow_schedule_.flows),
              .burst = static_cast<std::uint16_t>(flow_schedule_.burst),
              .opening = true,
              .warm_up = config_->added_warm_up > 0,
              .wants_reply = frame + 1 == handshake_.next};
      if (tag.wants_reply && !tag.warm_up && config_->iterations == flow_schedule_.burst)
        tag.frames_left = 0;
      tx.add(0, flow_schedule_.flow_of(frame), tag);
    }
    handshake_.sent_at = context_.clock->now();
    tx.flush();
    tries_.push_back(handshake_.sent_at);
    // A late answer doubles the timeout while this waits.
    for (Ticks waited; waited < handshake_.loss_timeout;) {
      waited = handshake_.loss_timeout;
      if (context_.wait->until(handshake_.sent_at, std::min(deadline, handshake_.sent_at + waited),
                               [&] { return answered(); }))
        return true;
    }
    return false;
  }

  bool answered() {
    RxQueue& rx = *port_->rx;
    port_->tx->collect();
    RecvDone completion;
    for (std::uint32_t polls = rx.batch(); polls != 0 && rx.poll_one(completion); --polls) {
      const ClassifiedFrame seen = rx.open(completion).seen;
      rx.replace(completion);
      if (seen.frame_class != FrameClass::ours) continue;
      handshake_.is_tagged = seen.tag.has_value();
      if (seen.tag)
        listened_for_ = context_.clock->rate().ticks(std::chrono::duration_cast<Duration>(
            std::chrono::duration<double>(seen.tag->listening_seconds())));
      if (!seen.tag || seen.tag->sequence + 1 == handshake_.next) return true;
      has_late_answer_ = true;
      if (seen.tag->opening && handshake_.loss_timeout < Ticks::never())
        handshake_.loss_timeout = handshake_.loss_timeout + handshake_.loss_timeout;
    }
    return false;
  }

  // Those that left while the server listened. On a slow path they were only late.
  [[nodiscard]] std::uint64_t tries_lost() const {
    if (!handshake_.is_tagged || has_late_answer_ || config_->added_warm_up > 0) return 0;
    const bool was_ready = config_->role.peer == PeerKind::perftest_ng;
    return static_cast<std::uint64_t>(
        std::count_if(tries_.begin(), tries_.end() - 1, [&](Ticks sent_at) {
          return was_ready || sent_at + listened_for_ > handshake_.answered_at;
        }));
  }

  // A peer that does not echo the tags may answer earlier tries too. It has counted those, and
  // their answers must not be taken for later requests'.
  void count_other_answers() {
    const Ticks between_tries = handshake_.loss_timeout;
    const Ticks quiet = between_tries + Ticks{between_tries.count / 2};
    for (Ticks now = handshake_.answered_at;
         handshake_.first > 0 && context_.wait->until(now, now + quiet, [&] { return answered(); });
         now = context_.clock->now()) {
      handshake_.first -= flow_schedule_.burst;
      handshake_.loss_timeout = handshake_.loss_timeout + between_tries + between_tries;
    }
  }

  FramePort* port_;
  LoopContext context_;
  const StreamConfig* config_;
  FlowSchedule flow_schedule_;
  Handshake handshake_;
  std::vector<Ticks> tries_;
  Ticks listened_for_;
  bool has_late_answer_ = false;
};

}  // namespace

std::optional<Handshake> shake_hands(FramePort& port, const LoopContext& context,
                                     const StreamConfig& config) {
  return PeerSearch(port, context, config).run();
}

}  // namespace perftest
