#include "backend/frames/rx_state.h"

#include <fmt/format.h>

#include <utility>

#include "util/error.h"

namespace perftest {

RxState::Entry RxState::admit(const ClassifiedFrame& seen, std::uint32_t size) {
  if (seen.frame_class != FrameClass::ours) [[unlikely]] {
    if (seen.tag && (!has_begun_ || seen.is_fragment)) note_misfit(seen, size);
    return Entry::refused;
  }
  has_begun_ = true;
  return seen.tag ? admit_tagged(seen.flow, *seen.tag) : admit_untagged(seen.flow);
}

RxState::Entry RxState::admit_untagged(std::uint32_t flow) {
  if (is_tagged_) {
    ++foreign_;
    return Entry::refused;
  }
  if (untagged_warm_up_ < rx_config_.warm_up) {
    ++untagged_warm_up_;
    return Entry::uncounted;
  }
  if (rx_config_.stops_at_count && is_complete()) return Entry::refused;
  sequences_.enter(flow);
  return Entry::counted;
}

RxState::Entry RxState::admit_tagged(std::uint32_t flow, const Tag& tag) {
  if (!is_tagged_) [[unlikely]]
    meet(tag);
  // Another client, which must wait for another server.
  if (tag.opening && is_open_) [[unlikely]]
    return Entry::refused;
  is_open_ = is_open_ || !tag.opening;
  if (tag.warm_up) [[unlikely]] {
    if (tag.frames_left) end_ = seen_end_ = tag.sequence;
    return Entry::uncounted;
  }
  // The run starts with the try that is answered, which is the last.
  if (const std::uint64_t start = tag.opening ? tag.sequence - (tag.sequence % tag.burst) : 0;
      start > first_) {
    sequences_.clear();
    first_ = start;
  }
  if (tag.sequence < first_) return Entry::uncounted;

  if (tag.frames_left) end_ = tag.sequence + *tag.frames_left + 1;
  if (tag.burst < flow_schedule_.burst)
    flow_schedule_ = flow_schedule_.evened_for(std::min(tag.sequence, flow_schedule_.tail));
  if (limit_) {
    if (tag.sequence + 1 >= *limit_ || end_ > limit_) end_ = limit_;
    if (tag.sequence >= *limit_) return Entry::refused;
  }
  seen_end_ = std::max(seen_end_, tag.sequence + 1);
  if (!sequences_.enter(flow, tag.sequence)) return Entry::refused;
  if (tag.frames_left)
    ++closing_;
  else
    kind_ = tag.kind;
  return Entry::counted;
}

void RxState::add_arrival(const ClassifiedFrame& seen, std::uint32_t qp_index,
                          std::uint32_t arrival_ns) {
  if (seen.tag && !seen.tag->frames_left)
    sequences_.add_arrival(seen.flow, qp_index, seen.tag->send_time_ns, arrival_ns);
}

void RxState::meet(const Tag& tag) {
  // Each thread numbers its own frames, so a tag gives the flows of one thread.
  if (rx_config_.has_ports && tag.flows != rx_config_.flow_schedule.flows)
    throw Error(fmt::format("the peer sends on {} flows a thread, and this side takes {}",
                            tag.flows, rx_config_.flow_schedule.flows),
                {}, "give the same --threads and --flows on both sides");
  is_tagged_ = knows_flow_schedule_ = true;
  foreign_ += sequences_.total() + untagged_warm_up_;
  sequences_.clear();
  flow_schedule_ = {.flows = rx_config_.flow_schedule.flows, .burst = tag.burst};
  const bool has_limit = rx_config_.stops_at_count && rx_config_.count_is_given;
  const bool is_late = rx_config_.may_join_late || (has_limit && tag.sequence >= rx_config_.frames);
  if (!tag.warm_up && !tag.opening) first_seen_ = tag.sequence;
  if (is_late) first_ = first_seen_;
  if (has_limit) limit_ = first_ + *rx_config_.frames;
}

// One might be a stray. A run of them is a peer with another size.
void RxState::note_misfit(const ClassifiedFrame& seen, std::uint32_t size) {
  const Tag& tag = *seen.tag;
  constexpr std::uint64_t enough = 5;
  misfits_ = tag.sequence > std::exchange(last_misfit_, tag.sequence) ? misfits_ + 1 : 1;
  if (misfits_ == enough && seen.is_fragment)
    throw Error(fmt::format("the path cuts frames into fragments of {} bytes", size),
                "a router on it has a lower MTU", "send smaller frames, or raise that MTU");
  if (misfits_ == enough)
    throw Error(
        fmt::format("the peer sends frames of {} bytes, not {}", size, rx_config_.size_bytes), {},
        "give the same --size (-s) or --sizes on both sides; if you did, the path may have dropped "
        "every frame of one size");
}

void RxState::end_after(std::uint64_t frames) {
  end_ = first_ + frames;
  knows_flow_schedule_ = true;
  if (!is_tagged_ && rx_config_.frames) flow_schedule_ = flow_schedule_.evened_for(frames);
}

void RxState::stop_here() {
  if (is_tagged_ && !end_) end_ = limit_ = seen_end_;
}

void RxState::give_up() {
  stop_waiting();
  if (!end_ && rx_config_.frames && rx_config_.count_is_given)
    end_ = std::max(seen_end_, first_ + *rx_config_.frames);
  misses_end_ = !end_;
}

void RxState::check_count() const {
  if (rx_config_.count_is_given && is_tagged_ && end_ && *end_ - first_ != *rx_config_.frames)
    throw Error(fmt::format("the peer sent {} frames, not {}", *end_ - first_, *rx_config_.frames),
                {}, "give the same --iters (-n) and --qp (-q) on both sides");
}

bool RxState::lacks_at_most(std::uint64_t frames) const {
  return rx_config_.count_is_given && rx_config_.frames &&
         delivered() + frames >= *rx_config_.frames;
}

bool RxState::is_complete() const {
  if (end_) return first_ + delivered() >= *end_;
  return !is_tagged_ && rx_config_.frames && delivered() >= *rx_config_.frames;
}

std::optional<std::uint64_t> RxState::accounted_end() const {
  if (end_ && !may_have_frames_in_flight()) return end_;
  if (is_tagged_) return std::max(first_, seen_end_);
  return is_complete() ? std::optional(delivered()) : std::nullopt;
}

// A flow on a slower path lags behind the others, so only its own later frames show a loss on it.
std::uint64_t RxState::in_flight_on(std::uint32_t flow) const {
  const std::uint64_t end = sequences_.end_on(flow);
  if (!may_have_frames_in_flight() || end == 0 || sequences_.stopped_at(flow, flow_schedule_))
    return 0;
  return flow_schedule_.share(flow, end, seen_end_);
}

std::optional<std::uint64_t> RxState::lost() const {
  const auto end = accounted_end();
  if (!end) return std::nullopt;
  std::uint64_t accounted = first_ + delivered();
  for (std::uint32_t flow = 0; rx_config_.is_endless && flow < rx_config_.flow_schedule.flows;
       ++flow)
    accounted += in_flight_on(flow);
  const std::uint64_t missing = *end - std::min(*end, accounted);
  return misses_end_ && missing == 0 ? std::nullopt : std::optional(missing);
}

std::vector<FlowCount> RxState::flows() const {
  const auto end = accounted_end();
  const bool is_whole = lost() == 0;
  std::vector<FlowCount> counts;
  for (std::uint32_t flow = 0; flow < rx_config_.flow_schedule.flows; ++flow) {
    FlowCount& count = counts.emplace_back(sequences_.count(flow, is_tagged_));
    if (!is_whole) count.stopped_at = sequences_.stopped_at(flow, flow_schedule_);
    if (is_whole) {
      count.lost = 0;
    } else if (end && (knows_flow_schedule_ || flow_schedule_.flows == 1)) {
      const std::uint64_t sent = flow_schedule_.share(flow, first_, *end);
      if (sent > count.messages || !misses_end_)
        count.lost = sent - std::min(sent, count.messages + in_flight_on(flow));
    }
  }
  return counts;
}

}  // namespace perftest
