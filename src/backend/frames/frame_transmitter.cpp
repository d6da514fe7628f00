#include "backend/frames/frame_transmitter.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

namespace perftest {
namespace {

StreamKind kind_of(const StreamConfig& config) {
  if (!config.timing) return StreamKind::counted;
  return config.tests_overload ? StreamKind::overload : StreamKind::paced;
}

}  // namespace

FrameTransmitter::FrameTransmitter(FramePort& port, const LoopContext& context,
                                   const StreamConfig& config, std::uint64_t frames,
                                   bool is_warm_up)
    : port_(&port),
      tx_(&*port.tx),
      clock_(context.clock),
      flow_schedule_(port.raw.flow_schedule),
      list_(config.send.list),
      kind_(kind_of(config)),
      is_warm_up_(is_warm_up),
      spreads_closing_frames_(config.role.peer == PeerKind::unknown),
      end_(config.timing && !is_warm_up ? no_limit : frames) {
  if (!config.timing && !is_warm_up) flow_schedule_ = flow_schedule_.evened_for(frames);
  if (!port.raw.size_mix) return;
  sizes_ = port.raw.size_mix->period();
  mix_cycle_ = std::lcm(sizes_.size(), std::uint64_t{flow_schedule_.flows} * flow_schedule_.burst);
}

std::uint64_t FrameTransmitter::collect() {
  if (!tx_->collect()) return 0;
  const std::uint64_t before = std::exchange(completed_, next_ - tx_->in_flight());
  return completed_ - before;
}

// With no control connection, only the closing frames can tell the receiver that the time is up.
// With one, a single frame will do, where a burst might overflow a small buffer.
void FrameTransmitter::close() {
  const bool spreads = spreads_closing_frames_ && tx_->carries_tags();
  end_ = next_ + (spreads ? Tag::closing_frames : 1);
  if (spreads) closing_since_ = clock_->now();
}

// A full or short queue on the path would drop a burst, so they leave at 0, 1, 2, 4 ... 64 ms.
std::uint64_t FrameTransmitter::closing_frames_due() const {
  const double seconds = clock_->rate().seconds(clock_->now() - *closing_since_);
  return static_cast<std::uint64_t>(std::bit_width(static_cast<std::uint64_t>(seconds * 1e3))) + 1;
}

std::uint64_t FrameTransmitter::post(Allowance allowance) {
  // This is few enough that the other direction's frames do not pile up meanwhile.
  constexpr std::uint64_t most_at_once = 256;
  if (next_ == 0 && port_->rx) port_->follow_peers_patterns();
  std::uint64_t allowed = std::min(end_, next_ + allowance.messages);
  if (closing_since_)
    allowed = std::min(allowed, end_ - Tag::closing_frames + closing_frames_due());
  const std::uint64_t first = next_;
  const std::uint64_t last = std::min(allowed, first + most_at_once);
  if (next_ < last && tx_->make_room(qp_of(next_))) {
    // The receiver does not wait long after a closing frame, so no pause may follow one.
    const std::uint64_t closing_from =
        allowance.rest_is_due && !is_warm_up_
            ? end_ - std::min<std::uint64_t>(end_, Tag::closing_frames)
            : no_limit;
    Tag tag{.flows = static_cast<std::uint16_t>(flow_schedule_.flows),
            .warm_up = is_warm_up_,
            .kind = kind_};
    if (tx_->carries_send_times())
      tag.send_time_ns = clock_->rate().wrapping_nanoseconds(clock_->now());
    if (!add_runs(tag, std::min(last, closing_from)) || next_ >= closing_from)
      add_singly(tag, last, closing_from);
  }
  if (next_ >= allowed) tx_->flush();
  return next_ - first;
}

// A flow keeps to one QP, unless that would leave QPs idle.
std::uint32_t FrameTransmitter::qp_of(std::uint64_t frame) const {
  const std::uint32_t qps = tx_->qps();
  if (qps == 1) return 0;
  return static_cast<std::uint32_t>(
      (flow_schedule_.flows >= qps ? flow_schedule_.flow_of(frame) : frame / list_) % qps);
}

std::uint64_t FrameTransmitter::frames_on_same_qp() const {
  if (tx_->qps() == 1) return no_limit;
  const std::uint32_t turn =
      flow_schedule_.flows >= tx_->qps() ? flow_schedule_.burst_at(next_) : list_;
  return turn - (next_ % turn);
}

bool FrameTransmitter::add_runs(Tag tag, std::uint64_t end) {
  tag.sequence = next_;
  tag.burst = static_cast<std::uint16_t>(flow_schedule_.burst_at(next_));
  const auto writer = tx_->run_writer(tag);
  if (!writer) return false;
  // The next call goes on where the start of the tag changes.
  if (next_ < flow_schedule_.tail) end = std::min(end, flow_schedule_.tail);
  end = std::min(end, (next_ | UINT32_MAX) + 1);
  while (next_ < end) {
    const std::uint32_t qp = qp_of(next_);
    if (!tx_->make_room(qp)) break;
    next_ += tx_->add_run(qp, *writer, next_, std::min(end - next_, frames_on_same_qp()),
                          flow_schedule_);
  }
  return true;
}

void FrameTransmitter::add_singly(Tag tag, std::uint64_t end, std::uint64_t closing_from) {
  for (; next_ < end; ++next_) {
    const std::uint32_t qp = qp_of(next_);
    if (!tx_->make_room(qp)) return;
    tag.sequence = next_;
    tag.burst = static_cast<std::uint16_t>(flow_schedule_.burst_at(next_));
    if (next_ >= closing_from) tag.frames_left = static_cast<std::uint8_t>(end_ - next_ - 1);
    const std::uint32_t flow = flow_schedule_.flow_of(next_);
    if (sizes_.empty())
      tx_->add(qp, flow, tag);
    else
      tx_->add(qp, flow, tag, sizes_[(next_ + (next_ / mix_cycle_)) % sizes_.size()]);
  }
}

// AF_PACKET completes a frame when the kernel takes it, which may be long before it leaves.
bool FrameTransmitter::is_flushing(Ticks now) {
  if (!port_->device_port.is_sending()) return false;
  if (!flushing_since_) flushing_since_ = now;
  if (now > *flushing_since_ + clock_->rate().ticks(port_->timeout()))
    throw nothing_leaves(port_->timeout());
  return true;
}

}  // namespace perftest
