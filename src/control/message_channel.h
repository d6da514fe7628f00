#pragma once

#include <deque>
#include <mutex>

#include "control/messages.h"

namespace perftest {

// Carries perftest-ng's control messages. The watchdog's thread reads them, sends heartbeats and
// handles the urgent ones. The run's thread sends messages and collects the rest.
class MessageChannel {
 public:
  MessageChannel(Channel channel, const ControlContext& control_context);

  [[nodiscard]] int watched() const;
  void poll_peer();

  // It never waits: what does not fit the socket goes out while a message is being collected.
  void send(const message::Any& message);
  // It carries the round's first credits, so that they are there before the peer starts.
  void send_ready(std::uint32_t size_bytes);

  // Waits for the message as long as the peer's heartbeats arrive. Throws if the run is stopped.
  template <class Message>
  [[nodiscard]] Message collect() {
    return std::get<Message>(collect(message::Any(Message{}).index()));
  }

  // Use this after a stop. It waits up to `wait`, or not at all if the peer has gone.
  template <class Message>
  [[nodiscard]] std::optional<Message> try_collect(Duration wait = std::chrono::milliseconds(700)) {
    const auto message = try_collect(message::Any(Message{}).index(), wait);
    return message ? std::optional(std::get<Message>(*message)) : std::nullopt;
  }

  [[nodiscard]] bool peer_has_aborted() const;
  [[nodiscard]] std::optional<Error> absence() const;

 private:
  [[nodiscard]] message::Any collect(std::size_t type);
  [[nodiscard]] std::optional<message::Any> try_collect(std::size_t type, Duration wait);
  [[nodiscard]] std::optional<message::Any> take(std::size_t type);
  void await_message(int stop_descriptor, Deadline deadline);
  void read();
  void sort(message::Any message);
  [[nodiscard]] std::vector<Credits> own_credits() const;
  void give_credits();
  void take_credits(std::span<const Credits> by_thread) const;
  void flush();
  void lose_peer(const Error& reason);

  Channel channel_;
  ControlContext control_context_;
  Wakeup arrived_;

  mutable std::mutex mutex_;
  std::string unread_;
  std::string unsent_;
  std::vector<Credits> credits_given_;
  std::deque<message::Any> inbox_;
  Instant last_heard_ = steady_now();
  Instant last_heartbeat_ = steady_now();
  Instant last_polled_ = steady_now();
  bool peer_is_gone_ = false;
  bool peer_has_closed_ = false;
  bool peer_has_aborted_ = false;
  bool peer_has_hung_up_ = false;
  bool peer_has_probed_ = false;
};

}  // namespace perftest
