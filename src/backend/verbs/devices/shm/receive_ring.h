#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>

#include "backend/verbs/devices/shm/directory.h"
#include "util/mapping.h"

namespace perftest::shm {

struct Receive {
  std::uint64_t wr_id;
  std::uint32_t num_sge;
  std::array<ibv_sge, max_sge> sges;
};

// A receive queue in shared memory. Only the owner posts; any process takes.
class ReceiveRing {
 public:
  struct Shape {
    std::uint32_t depth;
    std::uint32_t sges;
  };

  [[nodiscard]] static std::uint64_t bytes_for(Shape shape) {
    return sizeof(Header) + (capacity(shape) * stride(shape));
  }
  static void format(const Mapping& memory, Shape shape) {
    reinterpret_cast<Header*>(memory.data())->shape = shape;
  }
  explicit ReceiveRing(Mapping memory)
      : memory_(std::move(memory)),
        header_(reinterpret_cast<Header*>(memory_.data())),
        shape_(header_->shape),
        mask_(capacity(shape_) - 1),
        stride_(stride(shape_)) {}

  [[nodiscard]] Shape shape() const { return shape_; }

  // The owner keeps fewer than `depth` outstanding, so the slot is free.
  void put(std::uint64_t position, const ibv_recv_wr& wr) {
    Entry& entry = at(position);
    entry.wr_id = wr.wr_id;
    entry.num_sge = static_cast<std::uint32_t>(wr.num_sge);
    for (std::uint32_t sge = 0; sge < entry.num_sge; ++sge) sges_of(entry)[sge] = wr.sg_list[sge];
    entry.sequence.store(position + 1, std::memory_order_release);
  }

  [[nodiscard]] bool take(Receive& receive) {
    std::uint64_t position = header_->taken.load(std::memory_order_relaxed);
    for (;;) {
      Entry& entry = at(position);
      const std::uint64_t sequence = entry.sequence.load(std::memory_order_acquire);
      if (sequence <= position) return false;
      // If another taker raced with this copy, the exchange below fails and the copy is redone.
      receive.wr_id = entry.wr_id;
      receive.num_sge = std::min(entry.num_sge, shape_.sges);
      for (std::uint32_t sge = 0; sge < receive.num_sge; ++sge)
        receive.sges[sge] = sges_of(entry)[sge];
      if (header_->taken.compare_exchange_weak(position, position + 1, std::memory_order_acq_rel))
        break;
    }
    __builtin_prefetch(&at(position + 1));
    return true;
  }

 private:
  struct Header {
    alignas(apart) Shape shape;
    alignas(apart) std::atomic<std::uint64_t> taken;
  };
  // An entry's SGEs follow it in memory.
  struct Entry {
    std::atomic<std::uint64_t> sequence;
    std::uint64_t wr_id;
    std::uint32_t num_sge;
  };

  // Spare slots keep the owner's writes away from the cache lines that a sender reads next.
  static std::uint64_t capacity(Shape shape) { return std::bit_ceil(shape.depth + 8); }
  static std::uint64_t stride(Shape shape) {
    return round_up(sizeof(Entry) + (shape.sges * sizeof(ibv_sge)), 64);
  }
  static ibv_sge* sges_of(Entry& entry) { return reinterpret_cast<ibv_sge*>(&entry + 1); }
  Entry& at(std::uint64_t position) {
    return *reinterpret_cast<Entry*>(memory_.data() + sizeof(Header) +
                                     ((position & mask_) * stride_));
  }

  Mapping memory_;
  Header* header_;
  Shape shape_;
  std::uint64_t mask_;
  std::uint64_t stride_;
};

}  // namespace perftest::shm
