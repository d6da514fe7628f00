#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>

#include "backend/verbs/devices/shm/access.h"
#include "util/copier.h"

namespace perftest::shm {

// The copiers for this context's memory regions, some of which may be on a GPU.
class Copiers {
 public:
  void add(std::uint32_t key, const Copier& copier);
  // When this returns, no copy to or from the region is in progress.
  void remove(std::uint32_t key);
  [[nodiscard]] bool any() const { return any_.load(std::memory_order_relaxed); }

  // Performs the access on the region, whether it is in host or GPU memory.
  void perform(const Access& access) const;

 private:
  mutable std::mutex mutex_;
  std::map<std::uint32_t, const Copier*> by_key_;  // A removed region leaves a null.
  std::atomic<bool> any_ = false;
};

}  // namespace perftest::shm
