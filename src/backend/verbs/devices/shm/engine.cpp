#include "backend/verbs/devices/shm/engine.h"

#include <bit>

#include "backend/verbs/devices/shm/send_queue.h"

namespace perftest::shm {

Engine::Engine() : thread_([this] { run(); }) {}

Engine::~Engine() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  wakeup_.notify();
  thread_.join();
}

Peer& Engine::peer_at(const ibv_gid& gid) {
  const std::uint64_t token = std::bit_cast<NodeAddress>(gid).token;
  const std::scoped_lock lock(mutex_);
  if (!peers_.contains(token)) {
    peers_.emplace(token, std::make_unique<Peer>(gid));
    wakeup_.notify();
  }
  return *peers_.at(token);
}

void Engine::adopt(SendQueue& queue) {
  stalled_.push_back(&queue);
  any_stalled_ = true;
  stalled_lately_ = true;
  if (!std::exchange(ticking_, true)) wakeup_.notify();
}

void Engine::forget(SendQueue& queue) { std::erase(stalled_, &queue); }

void Engine::retry() {
  const std::scoped_lock lock(mutex_);
  std::erase_if(stalled_, [](SendQueue* queue) { return queue->resume(); });
  any_stalled_ = !stalled_.empty();
}

void Engine::run() {
  constexpr std::chrono::milliseconds tick(1);
  for (;;) {
    std::vector<pollfd> watched{{.fd = wakeup_.descriptor(), .events = POLLIN}};
    std::vector<Peer*> living;
    Deadline deadline;
    {
      const std::scoped_lock lock(mutex_);
      if (closing_) return;
      for (const auto& [token, peer] : peers_) {
        if (!peer->alive()) continue;
        living.push_back(peer.get());
        watched.push_back({.fd = peer->lifeline()});
      }
      // The timer keeps ticking between stalls, so that a new stall costs the sender no system
      // call.
      ticking_ = std::exchange(stalled_lately_, false) || !stalled_.empty();
      if (ticking_) deadline = steady_now() + tick;
    }
    await_any(watched, deadline);
    wakeup_.clear();
    for (std::size_t index = 0; index < living.size(); ++index)
      if (watched[index + 1].revents != 0) living[index]->pronounce_dead();
    retry_stalled();
  }
}

}  // namespace perftest::shm
