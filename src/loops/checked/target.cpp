#include "loops/checked/target.h"

#include <endian.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "backend/verbs/setup/staging.h"

namespace perftest {

Target::Target(const LoopContext& context, const StreamConfig& round)
    : context_(context),
      round_(round),
      lanes_(context.lanes->qps.size(), LaneWindow(round.ring.slots)),
      completions_(round.poll_batch) {
  for (std::uint32_t lane = 0; lane < lanes_.size() && round.message.operation != Operation::send;
       ++lane)
    write_to(context.lanes->qps[lane], slot_of(lane, 0), round.ring.stride * round.ring.slots,
             Blank{});
  if (round.message.operation == Operation::read)
    for (std::uint32_t lane = 0; lane < lanes_.size(); ++lane)
      while (lanes_[lane].next() <
             std::min<std::uint64_t>(round.ring.slots, round.timing ? no_limit : round.iterations))
        lay_out_next(lane);
  if (context.slot_receives != nullptr) context.slot_receives->prime(round.ring, round.iterations);
}

Pattern Target::pattern_of(std::uint32_t lane, std::uint64_t number) const {
  return {round_.stream_of(lane, other(round_.role.side)), number};
}

std::uint64_t Target::slot_of(std::uint32_t lane, std::uint64_t number) const {
  return context_.lanes->qps[lane].recv_buf + round_.ring.offset_of(number);
}

std::byte* Target::message_at(std::uint32_t lane, std::uint64_t address) const {
  return read_from(context_.lanes->qps[lane], address, round_.message.bytes);
}

void Target::lay_out_next(std::uint32_t lane) {
  const std::uint64_t number = lanes_[lane].next();
  write_to(context_.lanes->qps[lane], slot_of(lane, number), round_.message.bytes,
           pattern_of(lane, number));
  lanes_[lane].finish(number);
}

std::optional<std::uint64_t> Target::end() const {
  const auto sent = context_.progress->peer_sent();
  return sent ? std::optional(*sent / lanes_.size()) : std::nullopt;
}

bool Target::finished() const {
  const auto last = end();
  return last && (round_.message.operation >= Operation::read || done_on_all_ >= *last);
}

bool Target::step() {
  const Operation operation = round_.message.operation;
  bool is_busy = context_.slot_receives != nullptr && take_arrivals();
  for (std::uint32_t lane = 0;
       lane < lanes_.size() && context_.slot_receives == nullptr && !is_atomic(operation); ++lane)
    is_busy = (operation == Operation::read ? lay_out(lane) : check_writes(lane)) || is_busy;
  if (is_busy || done_on_all_ == 0) publish();
  // All that it knows of a fetching peer's progress.
  context_.progress->show_received(operation >= Operation::read
                                       ? context_.progress->peer_credits().checked * lanes_.size()
                                       : delivered_);
  return is_busy;
}

void Target::publish() {
  done_on_all_ = std::ranges::min_element(lanes_, {}, &LaneWindow::next)->next();
  if (round_.message.operation == Operation::read) context_.progress->show_produced(done_on_all_);
  if (round_.message.operation <= Operation::write) context_.progress->show_checked(done_on_all_);
}

bool Target::lay_out(std::uint32_t lane) {
  const std::uint64_t number = lanes_[lane].next();
  if (number >= context_.progress->peer_credits().checked + round_.ring.slots ||
      (!round_.timing && number >= round_.iterations))
    return false;
  lay_out_next(lane);
  return true;
}

// A completion at the initiator may come before the data does, so a difference counts only when it
// is overdue.
bool Target::check_writes(std::uint32_t lane) {
  const std::uint64_t number = lanes_[lane].next();
  if (number >= context_.progress->peer_credits().produced) return false;
  const Pattern pattern = pattern_of(lane, number);
  const std::byte* const slot = message_at(lane, slot_of(lane, number));
  const std::uint32_t bytes = round_.message.bytes;
  if (const auto offset = pattern.first_difference(slot, bytes)) {
    if (number >= overdue_) return false;
    // UC drops the rest of a message with its first lost packet.
    const bool was_dropped =
        !round_.reliable && std::all_of(slot + *offset, slot + bytes,
                                        [](std::byte byte) { return byte == std::byte{}; });
    if (!was_dropped) fail_content({round_.first_qp + lane, number}, pattern, slot, bytes, *offset);
  } else {
    ++delivered_;
  }
  if (!round_.reliable) write_to(context_.lanes->qps[lane], slot_of(lane, number), bytes, Blank{});
  lanes_[lane].finish(number);
  return true;
}

bool Target::take_arrivals() {
  const std::span<const ibv_wc> arrivals = poll(context_.lanes->recv_cq, completions_);
  for (const ibv_wc& arrival : arrivals) {
    check_status(arrival);
    take(arrival);
    context_.slot_receives->replace(arrival);
  }
  return !arrivals.empty();
}

void Target::take(const ibv_wc& arrival) {
  SlotReceives& receives = *context_.slot_receives;
  std::uint32_t lane = SlotReceives::lane_of(arrival);
  std::uint64_t number = lanes_[lane].next();
  if (round_.message.immediate) {
    const StreamNumber told = StreamNumber::in(be32toh(arrival.imm_data));
    if (!round_.reliable && told.round != round_.number % 4) return;
    if (told.lane >= lanes_.size())
      fail_check({round_.first_qp + lane, number}, "its queue pair", lane, told.lane);
    lane = told.lane;
    number = lanes_[lane].next();
    number += static_cast<std::uint64_t>(static_cast<std::int16_t>(told.low_bits - number));
  }
  const MessageName name{round_.first_qp + lane, number};
  if (!lanes_[lane].awaits(number)) {
    if (has_lost_ && number < overdue_) return;  // it has been counted as lost
    fail_check(name, "the next message's number", lanes_[lane].next(), number);
  }
  const std::uint32_t bytes = round_.message.bytes;
  if (const std::uint32_t arrived = receives.bytes_of(arrival, bytes); arrived != bytes)
    fail_check(name, "its length", bytes, arrived);
  const bool is_send = round_.message.operation == Operation::send;
  check_content(name, pattern_of(lane, number),
                message_at(lane, is_send ? receives.payload_of(arrival) : slot_of(lane, number)),
                bytes);
  lanes_[lane].finish(number);
  ++delivered_;
}

void Target::idle(Ticks now) {
  using std::chrono::milliseconds;
  if (round_.message.operation >= Operation::read) return;
  if (announced_ > overdue_) {
    // Time for a ring's worth to cross, even at 100 MiB/s.
    const auto crossing =
        milliseconds(round_.ring.stride * round_.ring.slots * lanes_.size() / 100'000);
    if (now < announced_at_ + context_.clock->rate().ticks(
                                  milliseconds(round_.reliable ? 1000 : 100) + crossing))
      return;
    overdue_ = announced_;
  }
  announced_ = context_.progress->peer_credits().produced;
  announced_at_ = now;

  for (std::uint32_t lane = 0; lane < lanes_.size() && context_.slot_receives != nullptr; ++lane) {
    for (LaneWindow& window = lanes_[lane]; window.next() < overdue_; has_lost_ = true) {
      if (round_.reliable)
        fail_check({round_.first_qp + lane, window.next()}, "the times that it came", 1, 0);
      window.finish(window.next());
    }
  }
  publish();
}

std::optional<Count> Target::count() const {
  return round_.reliable ? std::nullopt : std::optional(Count{.total = delivered_});
}

void Target::check_sums() const {
  for (std::uint32_t lane = 0; lane < lanes_.size() && is_atomic(round_.message.operation);
       ++lane) {
    const std::uint64_t sum =
        std::atomic_ref(*reinterpret_cast<std::uint64_t*>(message_at(lane, slot_of(lane, 0))))
            .load();
    if (sum != end())
      fail_check({round_.first_qp + lane, *end() - 1}, "the final sum", *end(), sum);
  }
}

}  // namespace perftest
