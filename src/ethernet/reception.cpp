#include "ethernet/reception.h"

#include <fmt/format.h>

#include <utility>

#include "base/error.h"

namespace perftest {

Reception::Entry Reception::admit(const Inspection& seen, std::uint32_t size) {
  if (seen.fit != Fit::ours) [[unlikely]] {
    if (seen.tag && !has_begun_) note_misfit(*seen.tag, size);
    return Entry::refused;
  }
  has_begun_ = true;
  return seen.tag ? admit_tagged(seen.flow, *seen.tag) : admit_untagged(seen.flow);
}

Reception::Entry Reception::admit_untagged(std::uint32_t flow) {
  if (is_tagged_) {
    ++foreign_;
    return Entry::refused;
  }
  if (untagged_warm_up_ < forecast_.warm_up) {
    ++untagged_warm_up_;
    return Entry::uncounted;
  }
  if (forecast_.stops_at_count && is_complete()) return Entry::refused;
  ledger_.enter(flow);
  return Entry::counted;
}

Reception::Entry Reception::admit_tagged(std::uint32_t flow, const Tag& tag) {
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
    ledger_.clear();
    first_ = start;
  }
  if (tag.sequence < first_) return Entry::uncounted;

  if (tag.frames_left) end_ = tag.sequence + *tag.frames_left + 1;
  if (tag.burst < rotation_.burst)
    rotation_ = rotation_.evened_for(std::min(tag.sequence, rotation_.tail));
  if (limit_) {
    if (tag.sequence + 1 >= *limit_ || end_ > limit_) end_ = limit_;
    if (tag.sequence >= *limit_) return Entry::refused;
  }
  seen_end_ = std::max(seen_end_, tag.sequence + 1);
  if (!ledger_.enter(flow, tag.sequence)) return Entry::refused;
  if (tag.frames_left)
    ++closing_;
  else
    kind_ = tag.kind;
  return Entry::counted;
}

void Reception::meet(const Tag& tag) {
  // Each thread numbers its own frames, so a tag gives the flows of one thread.
  if (forecast_.has_ports && tag.flows != forecast_.rotation.flows)
    throw Error(fmt::format("the peer sends on {} flows a thread, and this side takes {}",
                            tag.flows, forecast_.rotation.flows),
                {}, "give the same --threads and --flows on both sides");
  is_tagged_ = knows_rotation_ = true;
  foreign_ += ledger_.total() + untagged_warm_up_;
  ledger_.clear();
  rotation_ = {.flows = forecast_.rotation.flows, .burst = tag.burst};
  const bool has_limit = forecast_.stops_at_count && forecast_.count_is_typed;
  const bool is_late = forecast_.may_join_late || (has_limit && tag.sequence >= forecast_.frames);
  if (!tag.warm_up && !tag.opening) first_seen_ = tag.sequence;
  if (is_late) first_ = first_seen_;
  if (has_limit) limit_ = first_ + *forecast_.frames;
}

// One might be a stray. A run of them is a peer with another size.
void Reception::note_misfit(const Tag& tag, std::uint32_t size) {
  constexpr std::uint64_t enough = 5;
  misfits_ = tag.sequence > std::exchange(last_misfit_, tag.sequence) ? misfits_ + 1 : 1;
  if (misfits_ == enough)
    throw Error(
        fmt::format("the peer sends frames of {} bytes, not {}", size, forecast_.size_bytes), {},
        "give the same --size (-s) on both sides");
}

void Reception::end_after(std::uint64_t frames) {
  end_ = first_ + frames;
  knows_rotation_ = true;
  if (!is_tagged_ && forecast_.frames) rotation_ = rotation_.evened_for(frames);
}

void Reception::stop_here() {
  if (is_tagged_ && !end_) end_ = limit_ = seen_end_;
}

void Reception::give_up() {
  stop_waiting();
  if (!end_ && forecast_.frames && forecast_.count_is_typed)
    end_ = std::max(seen_end_, first_ + *forecast_.frames);
  misses_end_ = !end_;
}

void Reception::check_count() const {
  if (forecast_.count_is_typed && is_tagged_ && end_ && *end_ - first_ != *forecast_.frames)
    throw Error(fmt::format("the peer sent {} frames, not {}", *end_ - first_, *forecast_.frames),
                {}, "give the same --iters (-n) and --qp (-q) on both sides");
}

bool Reception::lacks_at_most(std::uint64_t frames) const {
  return forecast_.count_is_typed && forecast_.frames && delivered() + frames >= *forecast_.frames;
}

bool Reception::is_complete() const {
  if (end_) return first_ + delivered() >= *end_;
  return !is_tagged_ && forecast_.frames && delivered() >= *forecast_.frames;
}

std::optional<std::uint64_t> Reception::accounted_end() const {
  if (end_ && !may_have_frames_in_flight()) return end_;
  if (is_tagged_) return std::max(first_, seen_end_);
  return is_complete() ? std::optional(delivered()) : std::nullopt;
}

// A flow on a slower path lags behind the others, so only its own later frames show a loss on it.
std::uint64_t Reception::in_flight_on(std::uint32_t flow) const {
  const std::uint64_t end = ledger_.end_on(flow);
  if (!may_have_frames_in_flight() || end == 0 || ledger_.stopped_at(flow, rotation_)) return 0;
  return rotation_.share(flow, end, seen_end_);
}

std::optional<std::uint64_t> Reception::lost() const {
  const auto end = accounted_end();
  if (!end) return std::nullopt;
  std::uint64_t accounted = first_ + delivered();
  for (std::uint32_t flow = 0; forecast_.is_endless && flow < forecast_.rotation.flows; ++flow)
    accounted += in_flight_on(flow);
  const std::uint64_t missing = *end - std::min(*end, accounted);
  return misses_end_ && missing == 0 ? std::nullopt : std::optional(missing);
}

std::vector<FlowCount> Reception::flows() const {
  const auto end = accounted_end();
  const bool is_whole = lost() == 0;
  std::vector<FlowCount> counts;
  for (std::uint32_t flow = 0; flow < forecast_.rotation.flows; ++flow) {
    FlowCount& count = counts.emplace_back(ledger_.count(flow, is_tagged_));
    if (!is_whole) count.stopped_at = ledger_.stopped_at(flow, rotation_);
    if (is_whole) {
      count.lost = 0;
    } else if (end && (knows_rotation_ || rotation_.flows == 1)) {
      const std::uint64_t sent = rotation_.share(flow, first_, *end);
      if (sent > count.messages || !misses_end_)
        count.lost = sent - std::min(sent, count.messages + in_flight_on(flow));
    }
  }
  return counts;
}

}  // namespace perftest
