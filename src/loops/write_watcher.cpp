#include "loops/write_watcher.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <random>

#include "base/error.h"
#include "loops/walking_poster.h"
#include "resources/staging.h"

namespace perftest {

// UC delivers a message's packets in order, so its last bytes show that all of it came.
WriteWatcher::WriteWatcher(const Bench& bench, const Round& round)
    : bench_(bench),
      straggler_time_(round.straggler_time()),
      poisoned_bytes_(std::min<std::size_t>(round.message.bytes, sizeof(Word))),
      step_(round.list.layout.step) {
  // No byte is zero, because some senders' buffers are all zeros.
  std::random_device entropy;
  for (std::byte& byte : poison_) byte = static_cast<std::byte>(1 + (entropy() % 255));

  const Layout layout = round.list.layout;
  const std::size_t places = layout.span == 0 ? 1 : layout.span / layout.step;
  // Of the many places of --buffer-size, only the first few that are written are watched.
  const bool watches_all = round.message.walk.span == 0;
  for (const Lane& lane : bench.lanes->each) {
    const std::uint64_t first = lane.landing + round.message.bytes - poisoned_bytes_;
    if (watches_all) stretches_.push_back({&lane, first, std::vector<Word>(places)});
    Walk walk(layout, round.message.walks_at_random);
    for (std::size_t place = 0; !watches_all && place < std::min<std::size_t>(places, 64); ++place)
      stretches_.push_back({&lane, first + walk.next(), std::vector<Word>(1)});
  }
  sweep(Leave::poison);
  if (!watches_all) return;
  bench.pulse->show_allowed(endless);
  thread_ = std::thread([this, over = over_.get_future()] { watch(over); });
}

bool WriteWatcher::sweep(Leave leave) {
  bool has_changed = false;
  for (Stretch& stretch : stretches_) {
    const std::size_t bytes = ((stretch.contents.size() - 1) * step_) + poisoned_bytes_;
    std::byte* const start = read_from(*stretch.lane, stretch.address, bytes);
    for (std::size_t index = 0; index < stretch.contents.size(); ++index) {
      std::byte* const place = start + (index * step_);
      Word& content = stretch.contents[index];
      if (std::memcmp(place, poison_.data(), poisoned_bytes_) != 0) {
        has_changed = true;
        std::memcpy(content.data(), place, poisoned_bytes_);
        if (leave == Leave::poison) std::memcpy(place, poison_.data(), poisoned_bytes_);
      } else if (leave == Leave::contents) {
        std::memcpy(place, content.data(), poisoned_bytes_);
      }
    }
    // Writing back unchanged poison could hide a message that has landed meanwhile.
    if (stretch.lane->copier != nullptr && (has_changed || leave == Leave::contents))
      stretch.lane->copier->copy_in(stretch.address, {start, bytes});
  }
  return has_changed;
}

// The poison is back before the sender hears of a change, so any later message is seen.
bool WriteWatcher::look() {
  if (!sweep(Leave::poison)) return false;
  bench_.pulse->show_checked(++changes_);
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

void WriteWatcher::finish() {
  const auto nap = [&] { bench_.stop->sleep_until(steady_now() + std::chrono::milliseconds(2)); };
  while (!bench_.pulse->peer_sent()) nap();
  stop_watching();
  // The last look may already have seen the last message, and then this wait is in vain.
  const Duration wait = changes_ > 0 ? straggler_time_ / 5 : straggler_time_;
  for (const Instant deadline = steady_now() + wait;; nap()) {
    const bool is_late = steady_now() >= deadline;
    if (look() || is_late) break;
  }
  // The buffer may be the user's file.
  sweep(Leave::contents);
}

}  // namespace perftest
