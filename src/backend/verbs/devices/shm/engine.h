#pragma once

#include <atomic>
#include <boost/core/noncopyable.hpp>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "backend/verbs/devices/shm/peer.h"
#include "util/descriptor.h"

namespace perftest::shm {

class SendQueue;

// Does an adapter's background work: it retries stalled sends and detects dead peers.
class Engine : boost::noncopyable {
 public:
  Engine();
  ~Engine();

  // The peer lives as long as the engine. Throws if no context has this GID.
  [[nodiscard]] Peer& peer_at(const ibv_gid& gid);

  // Hold this mutex to touch a stalled queue.
  [[nodiscard]] std::mutex& mutex() { return mutex_; }
  // The caller of `adopt` or `forget` must hold the mutex.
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
  std::map<std::uint64_t, std::unique_ptr<Peer>> peers_;  // The key is the peer's token.
  std::vector<SendQueue*> stalled_;
  std::atomic<bool> any_stalled_ = false;
  bool stalled_lately_ = false;
  bool ticking_ = false;
  bool closing_ = false;
  Wakeup wakeup_;
  std::thread thread_;
};

}  // namespace perftest::shm
