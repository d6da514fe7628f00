#include "engine/stream/write_confirmation.h"

#include <algorithm>
#include <list>
#include <utility>

namespace perftest {
namespace {

// The target asks with this number once it has seen enough.
constexpr std::uint64_t no_more_closing_writes = no_limit;

}  // namespace

// UC delivers a message's packets in order, so its last bytes show that all of it came.
WriteConfirmation::WriteConfirmation(const LoopContext& context, const StreamConfig& config,
                                     std::span<const QpBuffers> buffers, WriteOnEveryQp write)
    : context_(context),
      buffers_(buffers),
      write_(std::move(write)),
      is_sender_(config.role.sends),
      is_target_(config.bidirectional || !config.role.sends),
      straggler_time_(config.straggler_time()),
      poisoned_bytes_(std::min(config.message.bytes, PoisonedPlaces::most_bytes)) {
  if (!is_target_) return;
  const AddressPattern addresses = config.addresses;
  places_.emplace(poisoned_bytes_, addresses.step);
  for (const QpBuffers& qp : buffers) {
    const std::uint64_t first = qp.recv + config.message.bytes - poisoned_bytes_;
    if (!config.walks_buffer) places_->add(qp, first, addresses.places);
    // Of the many places of --buffer-size, only the first few that are written are watched.
    const std::uint64_t watched =
        config.walks_buffer ? std::min<std::uint64_t>(addresses.places, 64) : 0;
    for (std::uint64_t turn = 0; turn < watched; ++turn)
      places_->add(qp, first + addresses.offset_at(turn), 1);
  }
  if (config.walks_buffer) return;
  context.progress->show(&Credits::allowed, no_limit);
  thread_ = std::thread([this, over = over_.get_future()] { watch(over); });
}

// The poison is back before the sender hears of a change, so any later message is seen.
bool WriteConfirmation::look() {
  if (!places_->renew()) return false;
  context_.progress->show(&Credits::arrived, ++changes_);
  return true;
}

void WriteConfirmation::watch(const std::future<void>& over) try {
  while (over.wait_for(std::chrono::milliseconds(10)) == std::future_status::timeout) look();
} catch (const Error&) {
  return;  // A GPU that cannot be read also fails the look in `await_last_writes`.
}

void WriteConfirmation::stop_watching() {
  if (!thread_.joinable()) return;
  over_.set_value();
  thread_.join();
}

void WriteConfirmation::run() {
  Progress& progress = *context_.progress;
  if (is_sender_) progress.needs_quick_credits = true;
  if (is_target_) {
    await_last_writes();
    progress.needs_quick_credits = true;
    if (changes_ > 0) await_closing_writes();
    progress.show(&Credits::closing_asked, no_more_closing_writes);
  }
  while (is_sender_ && progress.peer(&Credits::closing_asked) != no_more_closing_writes)
    answer_and_sleep();
}

void WriteConfirmation::answer_and_sleep() {
  const std::uint64_t asked = context_.progress->peer(&Credits::closing_asked);
  if (is_sender_ && asked != answered_ && asked != no_more_closing_writes) {
    context_.stop->throw_if_raised();
    write_(poisoned_bytes_);
    answered_ = asked;
    context_.progress->show(&Credits::closing_sent, asked);
  }
  context_.stop->sleep_until(steady_now() + std::chrono::milliseconds(1));
}

void WriteConfirmation::await_last_writes() {
  while (!context_.progress->peer_sent()) answer_and_sleep();
  stop_watching();
  // The last look may already have seen the last message, and then this wait is in vain.
  const Duration wait = changes_ > 0 ? straggler_time_ / 5 : straggler_time_;
  for (const Instant deadline = steady_now() + wait;; answer_and_sleep()) {
    const bool is_late = steady_now() >= deadline;
    if (look() || is_late) break;
  }
  places_.reset();
}

// A write may be lost by chance, or equal the poison. So there are many tries, each with new
// poison.
void WriteConfirmation::await_closing_writes() {
  constexpr std::uint32_t tries = 32;
  struct Awaited {
    const QpBuffers* qp;
    std::optional<PoisonedPlaces> place;
  };
  std::list<Awaited> awaited;
  for (const QpBuffers& qp : buffers_) awaited.emplace_back().qp = &qp;
  for (std::uint32_t number = 1; number <= tries && !awaited.empty(); ++number) {
    for (Awaited& each : awaited)
      each.place.emplace(poisoned_bytes_, 0).add(*each.qp, each.qp->recv, 1);
    context_.progress->show(&Credits::closing_asked, number);
    while (context_.progress->peer(&Credits::closing_sent) < number) answer_and_sleep();
    for (const Instant deadline = steady_now() + (straggler_time_ / tries);; answer_and_sleep()) {
      const bool is_late = steady_now() >= deadline;
      awaited.remove_if([](Awaited& each) { return each.place->renew(); });
      if (awaited.empty() || is_late) break;
    }
  }
  unreached_qps_ = awaited.size();
}

void WriteConfirmation::add_to(SideCounts& counts) const {
  if (!is_target_) return;
  counts.changes_seen = changes_;
  counts.unreached_qps = unreached_qps_;
}

}  // namespace perftest
