#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>

#include "backend/verbs/devices/shm/access.h"
#include "util/copier.h"

namespace perftest::shm {

// This context's own regions, of which some may be on a GPU.
class Copiers {
 public:
  void add(std::uint32_t key, const Copier& copier);
  // No copy is under way on return.
  void remove(std::uint32_t key);
  [[nodiscard]] bool any() const { return any_.load(std::memory_order_relaxed); }

  // Does it to the region's memory, wherever that is.
  void perform(const Access& access) const;

 private:
  mutable std::mutex mutex_;
  std::map<std::uint32_t, const Copier*> by_key_;  // null once removed
  std::atomic<bool> any_ = false;
};

}  // namespace perftest::shm
