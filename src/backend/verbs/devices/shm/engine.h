#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "backend/verbs/devices/shm/peer.h"
#include "util/descriptor.h"

namespace perftest::shm {

class SendQueue;

// What an adapter does while its user does nothing: it retries, and it finds that a peer has died.
class Engine {
 public:
  Engine();
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  // It lasts as long as the engine. Throws if there is no such context.
  [[nodiscard]] Peer& peer_at(const ibv_gid& gid);

  // Held by whoever touches a stalled queue.
  [[nodiscard]] std::mutex& mutex() { return mutex_; }
  // These two need the mutex.
  void adopt(SendQueue& queue);
  void forget(SendQueue& queue);

  void retry_stalled() {
    if (any_stalled_.load(std::memory_order_relaxed)) [[unlikely]]
      retry();
  }

 private:
  void retry();
  void run();

  std::mutex mutex_;
  std::map<std::uint64_t, std::unique_ptr<Peer>> peers_;  // by token
  std::vector<SendQueue*> stalled_;
  std::atomic<bool> any_stalled_ = false;
  bool stalled_lately_ = false;
  bool ticking_ = false;
  bool closing_ = false;
  Wakeup wakeup_;
  std::thread thread_;
};

}  // namespace perftest::shm
