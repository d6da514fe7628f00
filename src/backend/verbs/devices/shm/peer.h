#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

#include "backend/verbs/devices/shm/completion_ring.h"
#include "backend/verbs/devices/shm/directory.h"
#include "backend/verbs/devices/shm/receive_ring.h"

namespace perftest::shm {

// The mapped receive queue and CQ of a peer's QP. `record` is null if there is no such QP.
struct Route {
  std::uint32_t number = 0;
  QpRecord* record = nullptr;
  std::shared_ptr<ReceiveRing> receives;
  std::shared_ptr<CompletionRing> completions;
};

// One of a peer's regions. `memory` is null if only the peer can reach it.
struct RemoteMr {
  std::uint32_t key = 0;
  std::uint64_t address = 0;
  std::shared_ptr<Mapping> memory;
};

// Another context, or this one, as a sender sees it. Its files are opened through /proc, which
// the kernel allows to the same user only.
class Peer {
 public:
  // Throws unless the GID is that of a live context on this machine.
  explicit Peer(const ibv_gid& gid);

  [[nodiscard]] Directory& directory() const {
    return *reinterpret_cast<Directory*>(memory_.data());
  }
  [[nodiscard]] std::uint64_t token() const { return address_.token; }

  // This descriptor hangs up when the peer's process ends.
  [[nodiscard]] int lifeline() const { return lifeline_.get(); }
  [[nodiscard]] bool alive() const { return alive_.load(std::memory_order_relaxed); }
  void pronounce_dead() { alive_ = false; }

  [[nodiscard]] Route route(std::uint32_t number);
  [[nodiscard]] RemoteMr mr(std::uint32_t key);

 private:
  void map_ahead();
  [[nodiscard]] Descriptor open(std::int32_t descriptor, std::string_view kind, int mode) const;
  [[nodiscard]] Route map_route(std::uint32_t number);

  NodeAddress address_;
  Descriptor segment_;
  Mapping memory_;
  Descriptor lifeline_;
  std::atomic<bool> alive_ = true;

  std::mutex mutex_;
  std::map<std::uint32_t, Route> routes_;  // The key is the QP number's slot.
  std::map<std::uint32_t, RemoteMr> mrs_;
  // The key is the ring's offset in the peer's segment.
  std::map<std::uint64_t, std::weak_ptr<ReceiveRing>> receive_rings_;
  std::map<std::uint64_t, std::weak_ptr<CompletionRing>> completion_rings_;
};

}  // namespace perftest::shm
