#include "loops/checked/initiator.h"

#include <algorithm>

#include "loops/fetches.h"

namespace perftest {
namespace {

constexpr unsigned lane_shift = 48;  // in a label, above the message's number

}  // namespace

Initiator::Initiator(const LoopContext& context, const StreamConfig& round)
    : context_(context),
      round_(round),
      pushes_(round.message.operation <= Operation::write),
      depth_(std::min(round.send_depth, round.ring.slots)),
      meter_(context.clock->rate(), round.timing),
      end_(round.timing ? no_limit : round.iterations),
      completions_(round.poll_batch) {
  for (const QpContext& lane : context.lanes->qps) {
    queues_.push_back(
        {SlotPoster(lane, round.message, round.list.length), LaneWindow(round.ring.slots)});
    // No atomic returns all ones, and no pattern starts with a zero.
    if (!pushes_)
      write_to(lane, lane.send_buf, round.ring.stride * round.ring.slots,
               Blank{is_atomic(round.message.operation) ? 0xff : 0});
  }
}

Pattern Initiator::pattern_of(std::uint32_t lane, std::uint64_t number) const {
  return {round_.stream_of(lane, round_.role.side), number};
}

void Initiator::begin() {
  const Ticks now = context_.clock->now();
  meter_.begin(now);
  observe(now);
}

bool Initiator::step() {
  if (finished()) return false;
  bool is_busy = collect();
  const Credits credits = context_.progress->peer_credits();
  std::uint64_t allowed = pushes_ ? credits.checked + round_.ring.slots : credits.produced;
  if (is_atomic(round_.message.operation)) allowed = no_limit;
  for (std::uint32_t lane = 0; lane < queues_.size(); ++lane)
    is_busy = post(lane, allowed) || is_busy;
  return is_busy;
}

bool Initiator::collect() {
  const std::span<const ibv_wc> done = poll(context_.lanes->send_cq, completions_);
  if (done.empty()) return false;
  for (const ibv_wc& completion : done) {
    check_status(completion);
    const auto lane = static_cast<std::uint32_t>(completion.wr_id >> lane_shift);
    const std::uint64_t number = completion.wr_id & ((std::uint64_t{1} << lane_shift) - 1);
    if (!pushes_)
      check_fetched(context_.lanes->qps[lane], round_, {round_.first_qp + lane, number},
                    pattern_of(lane, number));
    queues_[lane].window.finish(number);
  }
  completed_ += done.size();
  done_on_all_ = no_limit;
  for (const Queue& queue : queues_) done_on_all_ = std::min(done_on_all_, queue.window.next());
  pushes_ ? context_.progress->show_produced(done_on_all_)
          : context_.progress->show_checked(done_on_all_);
  context_.progress->show_sent(completed_);
  observe(context_.clock->now());
  return true;
}

bool Initiator::post(std::uint32_t lane, std::uint64_t allowed) {
  Queue& queue = queues_[lane];
  const std::uint64_t last = std::min(end_, queue.posted + std::min(round_.list.length, depth_));
  if (last == queue.posted || last > std::min(allowed, queue.window.next() + depth_)) return false;
  for (; queue.posted < last; ++queue.posted, ++posted_) {
    Transfer transfer = transfer_for(context_.lanes->qps[lane], round_, queue.posted);
    transfer.label |= std::uint64_t{lane} << lane_shift;
    transfer.immediate =
        StreamNumber{lane, round_.number, static_cast<std::uint16_t>(queue.posted)}.packed();
    if (pushes_)
      write_to(context_.lanes->qps[lane], transfer.local, transfer.bytes,
               pattern_of(lane, queue.posted));
    queue.poster.add(transfer);
  }
  queue.poster.commit();
  return true;
}

// At the end of a timed run the QPs draw level, so that one count stands for all.
void Initiator::observe(Ticks now) {
  const Mark mark{.time = now, .messages = completed_};
  meter_.observe(mark);
  meter_.may_open(mark, posted_);
  context_.series->observe(now, completed_);
  if (end_ == no_limit && meter_.is_over(now))
    end_ = std::ranges::max_element(queues_, {}, &Queue::posted)->posted;
}

Count Initiator::count(Ticks origin) const {
  Count count{.total = posted_, .span = meter_.span(origin)};
  if (queues_.size() > 1)
    for (const Queue& queue : queues_) count.by_qp.push_back(queue.posted);
  return count;
}

}  // namespace perftest
