#include "loops/write_watcher.h"

#include <algorithm>
#include <chrono>
#include <list>

#include "loops/closing_writes.h"
#include "loops/walking_poster.h"
#include "util/error.h"

namespace perftest {

// UC delivers a message's packets in order, so its last bytes show that all of it came.
WriteWatcher::WriteWatcher(const LoopContext& context, const StreamConfig& round)
    : context_(context),
      straggler_time_(round.straggler_time()),
      poisoned_bytes_(ClosingWrites::bytes_for(round.message)),
      places_(std::in_place, poisoned_bytes_, round.list.layout.step) {
  const AddressPattern layout = round.list.layout;
  const std::size_t places = layout.span == 0 ? 1 : layout.span / layout.step;
  // Of the many places of --buffer-size, only the first few that are written are watched.
  const bool watches_all = round.message.walk.span == 0;
  for (const QpContext& lane : context.lanes->qps) {
    const std::uint64_t first = lane.recv_buf + round.message.bytes - poisoned_bytes_;
    if (watches_all) places_->add(lane, first, places);
    AddressWalk walk(layout, round.message.walks_at_random);
    for (std::size_t place = 0; !watches_all && place < std::min<std::size_t>(places, 64); ++place)
      places_->add(lane, first + walk.next(), 1);
  }
  if (!watches_all) return;
  context.progress->show_allowed(no_limit);
  thread_ = std::thread([this, over = over_.get_future()] { watch(over); });
}

// The poison is back before the sender hears of a change, so any later message is seen.
bool WriteWatcher::look() {
  if (!places_->renew()) return false;
  context_.progress->show_checked(++changes_);
  return true;
}

void WriteWatcher::watch(const std::future<void>& over) try {
  while (over.wait_for(std::chrono::milliseconds(10)) == std::future_status::timeout) look();
} catch (const Error&) {
  return;  // A GPU that cannot be read fails the look in `finish` too.
}

void WriteWatcher::stop_watching() {
  if (!thread_.joinable()) return;
  over_.set_value();
  thread_.join();
}

void WriteWatcher::finish(const Nap& nap) {
  while (!context_.progress->peer_sent()) nap();
  stop_watching();
  // The last look may already have seen the last message, and then this wait is in vain.
  const Duration wait = changes_ > 0 ? straggler_time_ / 5 : straggler_time_;
  for (const Instant deadline = steady_now() + wait;; nap()) {
    const bool is_late = steady_now() >= deadline;
    if (look() || is_late) break;
  }
  places_.reset();
  context_.progress->needs_quick_credits = true;
  if (changes_ > 0) await_closing_writes(nap);
  context_.progress->show_closing_asked(ClosingWrites::no_more);
}

// A write may be lost by chance, or equal the poison, so there are many tries, each with its own.
void WriteWatcher::await_closing_writes(const Nap& nap) {
  constexpr std::uint32_t tries = 32;
  struct Awaited {
    const QpContext* lane;
    std::optional<PoisonedPlaces> place;
  };
  std::list<Awaited> awaited;
  for (const QpContext& lane : context_.lanes->qps) awaited.emplace_back().lane = &lane;
  for (std::uint32_t number = 1; number <= tries && !awaited.empty(); ++number) {
    for (Awaited& each : awaited)
      each.place.emplace(poisoned_bytes_, 0).add(*each.lane, each.lane->recv_buf, 1);
    context_.progress->show_closing_asked(number);
    while (context_.progress->peer_credits().closing_sent < number) nap();
    for (const Instant deadline = steady_now() + (straggler_time_ / tries);; nap()) {
      const bool is_late = steady_now() >= deadline;
      awaited.remove_if([](Awaited& each) { return each.place->renew(); });
      if (awaited.empty() || is_late) break;
    }
  }
  unreached_qps_ = awaited.size();
}

}  // namespace perftest
