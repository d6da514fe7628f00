#include "control/listener.h"

#include <algorithm>

#include "control/control_protocol.h"

namespace perftest {
namespace {

constexpr std::chrono::seconds time_to_greet(10);

}  // namespace

void PendingClients::admit(PendingClient client) {
  if (clients_.size() == room_) clients_.pop_front();
  clients_.push_back(std::move(client));
}

void PendingClients::add_to(std::vector<pollfd>& watched) const {
  for (const PendingClient& client : clients_)
    watched.push_back({.fd = client.channel.descriptor(), .events = POLLIN});
}

Deadline PendingClients::deadline() const {
  return clients_.empty() ? std::nullopt : Deadline(clients_.front().came_at + time_to_greet);
}

std::optional<PendingClient> PendingClients::take() {
  const std::size_t bytes = password_.size() + greeting_bytes;
  std::optional<PendingClient> greeted;
  for (std::size_t left = clients_.size(); left != 0; --left, clients_.pop_front()) {
    PendingClient& client = clients_.front();
    const auto more =
        greeted ? std::string() : client.channel.read_some(bytes - client.greeting.size());
    if (!more) continue;
    client.greeting += *more;
    if (client.greeting.starts_with(password_) &&
        is_greeting(std::string_view(client.greeting).substr(password_.size()))) {
      client.greeting.erase(0, password_.size());
      greeted = std::move(client);
    } else if (client.greeting.size() < bytes && steady_now() < client.came_at + time_to_greet) {
      clients_.push_back(std::move(client));
    }
  }
  return greeted;
}

std::optional<PendingClient> await_client(Listener& listener, const Stop& stop, Deadline deadline,
                                          const std::string& password) {
  PendingClients pending(listener.room(), password);
  const Instant last = deadline.value_or(Instant::max());
  while (steady_now() < last) {
    std::vector<pollfd> watched{{.fd = listener.descriptor(), .events = POLLIN},
                                {.fd = stop.descriptor(), .events = POLLIN}};
    pending.add_to(watched);
    await_any(watched, pending.deadline() ? std::min(*pending.deadline(), last) : deadline);
    stop.throw_if_raised();
    if (auto client = pending.take()) return client;
    try {
      if (auto client = listener.accept()) pending.admit(std::move(*client));
    } catch (const Error&) {
      // Connections that never greeted may hold the resources that this client needed, so they are
      // dropped. A perftest-ng client connects again.
      if (!pending.deadline()) throw;
      pending = PendingClients(listener.room(), password);
    }
  }
  return std::nullopt;
}

}  // namespace perftest
