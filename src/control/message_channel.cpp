#include "control/message_channel.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace perftest {
namespace {

constexpr std::chrono::seconds heartbeat(1);
// A heartbeat may be one watchdog tick late.
constexpr std::chrono::milliseconds heartbeat_slack(300);
// The peer is never more than a few steps ahead.
constexpr std::size_t most_waiting = 16;

}  // namespace

MessageChannel::MessageChannel(Channel channel, const ControlContext& control_context)
    : channel_(std::move(channel)), control_context_(control_context) {}

int MessageChannel::watched() const {
  const std::scoped_lock lock(mutex_);
  return peer_is_gone_ ? -1 : channel_.descriptor();
}

bool MessageChannel::peer_has_aborted() const {
  const std::scoped_lock lock(mutex_);
  return peer_has_aborted_;
}

std::optional<Error> MessageChannel::absence() const {
  const std::scoped_lock lock(mutex_);
  if (peer_has_aborted_ || peer_has_probed_) return std::nullopt;
  if (peer_has_hung_up_) return peer_hung_up();
  if (peer_is_gone_ || steady_now() - last_heard_ > heartbeat + heartbeat_slack)
    return peer_is_silent(control_context_.timeout);
  return std::nullopt;
}

void MessageChannel::poll_peer() {
  const std::scoped_lock lock(mutex_);
  if (peer_is_gone_) return;
  try {
    read();
  } catch (const Error& problem) {
    lose_peer(problem);
  }
  const Instant now = steady_now();
  // If this process was suspended, the peer may have been too, so the pause is not counted.
  if (const Duration pause = now - std::exchange(last_polled_, now); pause > heartbeat)
    last_heard_ = std::min(now, last_heard_ + pause);
  if (now - last_heard_ > control_context_.timeout + heartbeat + heartbeat_slack)
    lose_peer(peer_is_silent(control_context_.timeout));
  if (now - last_heartbeat_ >= heartbeat && unsent_.empty()) {
    last_heartbeat_ = now;
    unsent_ = message::frame(message::Heartbeat{});
  }
  if (control_context_.progress_set->carries_credits && unsent_.empty()) give_credits();
  flush();
}

std::vector<Credits> MessageChannel::own_credits() const {
  std::vector<Credits> credits;
  for (const Progress& progress : control_context_.progress_set->each())
    credits.push_back(progress.credits());
  return credits;
}

void MessageChannel::take_credits(std::span<const Credits> by_thread) const {
  const std::span<Progress> progress_set = control_context_.progress_set->each();
  for (std::size_t thread = 0; thread < progress_set.size(); ++thread)
    progress_set[thread].set_peer_credits(thread < by_thread.size() ? by_thread[thread]
                                                                    : Credits{});
}

void MessageChannel::give_credits() {
  std::vector<Credits> credits = own_credits();
  if (credits == credits_given_) return;
  credits_given_ = std::move(credits);
  unsent_ = message::frame(message::Credit{credits_given_});
}

void MessageChannel::read() {
  const auto bytes = channel_.read_some(64 * kibibyte);
  peer_has_hung_up_ = !bytes;
  if (!bytes) throw peer_hung_up();
  if (bytes->empty()) return;
  last_heard_ = steady_now();
  unread_ += *bytes;
  while (auto message = message::take(unread_)) sort(std::move(*message));
}

void MessageChannel::sort(message::Any message) {
  if (std::holds_alternative<message::Heartbeat>(message)) return;
  const std::span<Progress> progress_set = control_context_.progress_set->each();
  // Credits that arrive after a Ready message belong to the new round.
  if (const auto* ready = std::get_if<message::Ready>(&message)) take_credits(ready->credits);
  if (const auto* done = std::get_if<message::Done>(&message)) {
    for (std::size_t thread = 0; thread < std::min(progress_set.size(), done->by_thread.size());
         ++thread)
      progress_set[thread].set_peer_sent(done->by_thread[thread]);
  } else if (const auto* credit = std::get_if<message::Credit>(&message)) {
    take_credits(credit->by_thread);
  } else if (const auto* abort = std::get_if<message::Abort>(&message)) {
    peer_has_aborted_ = true;
    if (abort->is_good_end) control_context_.stop->raise_as_good_end();
    control_context_.stop->raise(
        Error(fmt::format("the {} stopped", name_in(side_names, other(control_context_.side))),
              abort->what, abort->fix)
            .on_path(abort->is_on_path)
            .as_unsupported(abort->is_unsupported));
  } else {
    if (inbox_.size() == most_waiting) throw bad_message("too many messages are waiting");
    peer_has_closed_ = std::holds_alternative<message::Close>(message);
    peer_has_probed_ = peer_has_probed_ || std::holds_alternative<PathProbeReport>(message);
    inbox_.push_back(std::move(message));
    arrived_.notify();
  }
}

void MessageChannel::lose_peer(const Error& reason) {
  peer_is_gone_ = true;
  if (!peer_has_closed_) control_context_.stop->raise(reason);
  arrived_.notify();
}

// Write errors are ignored. The next read finds that the peer has gone, and any reason that it
// gave.
void MessageChannel::flush() {
  if (!unsent_.empty()) unsent_.erase(0, channel_.write_some(unsent_).value_or(unsent_.size()));
}

void MessageChannel::send(const message::Any& message) {
  const std::string bytes = message::frame(message);
  const std::scoped_lock lock(mutex_);
  unsent_ += bytes;
  flush();
}

void MessageChannel::send_ready(std::uint32_t size_bytes) {
  const std::scoped_lock lock(mutex_);
  if (control_context_.progress_set->carries_credits) credits_given_ = own_credits();
  unsent_ += message::frame(message::Ready{size_bytes, credits_given_});
  flush();
}

std::optional<message::Any> MessageChannel::take(std::size_t type) {
  const auto found = std::ranges::find(inbox_, type, &message::Any::index);
  if (found == inbox_.end()) return std::nullopt;
  message::Any message = std::move(*found);
  inbox_.erase(found);
  return message;
}

void MessageChannel::await_message(int stop_descriptor, Deadline deadline) {
  std::array watched{pollfd{.fd = arrived_.descriptor(), .events = POLLIN},
                     pollfd{.fd = stop_descriptor, .events = POLLIN},
                     pollfd{.fd = -1, .events = POLLOUT}};
  {
    const std::scoped_lock lock(mutex_);
    flush();
    if (!unsent_.empty()) watched[2].fd = channel_.descriptor();
  }
  await_any(watched, deadline);
  arrived_.clear();
}

message::Any MessageChannel::collect(std::size_t type) {
  for (;; await_message(control_context_.stop->descriptor(), std::nullopt)) {
    const std::scoped_lock lock(mutex_);
    // Messages that came before an abort are still read, so each side finds a disagreement itself.
    if (!inbox_.empty() && !std::holds_alternative<PathProbeReport>(inbox_.front())) {
      if (inbox_.front().index() != type)
        throw bad_message("it came at the wrong step of the protocol");
      if (auto message = take(type)) return std::move(*message);
    }
    control_context_.stop->throw_if_raised();
    if (peer_is_gone_) throw peer_hung_up();
  }
}

std::optional<message::Any> MessageChannel::try_collect(std::size_t type, Duration wait) {
  const Instant deadline = steady_now() + wait;
  for (;; await_message(-1, deadline)) {
    const std::scoped_lock lock(mutex_);
    if (auto message = take(type)) return message;
    if (peer_is_gone_ || steady_now() >= deadline) return std::nullopt;
  }
}

}  // namespace perftest
