#include "control/lobby.h"

#include <algorithm>

#include "control/dialect.h"

namespace perftest {
namespace {

constexpr std::chrono::seconds time_to_greet(10);

}  // namespace

void Lobby::admit(Caller caller) {
  if (callers_.size() == room_) callers_.pop_front();
  callers_.push_back(std::move(caller));
}

void Lobby::add_to(std::vector<pollfd>& watched) const {
  for (const Caller& caller : callers_)
    watched.push_back({.fd = caller.channel.descriptor(), .events = POLLIN});
}

Deadline Lobby::deadline() const {
  return callers_.empty() ? std::nullopt : Deadline(callers_.front().came_at + time_to_greet);
}

std::optional<Caller> Lobby::take() {
  const std::size_t bytes = password_.size() + greeting_bytes;
  std::optional<Caller> client;
  for (std::size_t left = callers_.size(); left != 0; --left, callers_.pop_front()) {
    Caller& caller = callers_.front();
    const auto more =
        client ? std::string() : caller.channel.read_some(bytes - caller.greeting.size());
    if (!more) continue;
    caller.greeting += *more;
    if (caller.greeting.starts_with(password_) &&
        is_greeting(std::string_view(caller.greeting).substr(password_.size()))) {
      caller.greeting.erase(0, password_.size());
      client = std::move(caller);
    } else if (caller.greeting.size() < bytes && steady_now() < caller.came_at + time_to_greet) {
      callers_.push_back(std::move(caller));
    }
  }
  return client;
}

std::optional<Caller> await_client(Door& door, const Stop& stop, Deadline deadline,
                                   const std::string& password) {
  Lobby lobby(door.room(), password);
  const Instant last = deadline.value_or(Instant::max());
  while (steady_now() < last) {
    std::vector<pollfd> watched{{.fd = door.descriptor(), .events = POLLIN},
                                {.fd = stop.descriptor(), .events = POLLIN}};
    lobby.add_to(watched);
    await_any(watched, lobby.deadline() ? std::min(*lobby.deadline(), last) : deadline);
    stop.throw_if_raised();
    if (auto client = lobby.take()) return client;
    try {
      if (auto caller = door.accept()) lobby.admit(std::move(*caller));
    } catch (const Error&) {
      // Strangers may be holding what this caller needed. A client of ours calls again.
      if (!lobby.deadline()) throw;
      lobby = Lobby(door.room(), password);
    }
  }
  return std::nullopt;
}

}  // namespace perftest
