#pragma once

#include <boost/core/noncopyable.hpp>
#include <cstdint>
#include <vector>

#include "backend/verbs/devices/shm/directory.h"
#include "util/descriptor.h"
#include "util/mapping.h"

namespace perftest::shm {

// Hands out keys or QP numbers, each for a slot of its own.
class Numbers {
 public:
  Numbers(std::atomic<std::uint32_t>& slots_used, std::uint32_t limit)
      : slots_used_(&slots_used), limit_(limit) {}

  // Throws when all slots are taken.
  [[nodiscard]] std::uint32_t take();
  void give_back(std::uint32_t number) { returned_.push_back(number); }

 private:
  std::atomic<std::uint32_t>* slots_used_;
  std::uint32_t limit_;
  std::vector<std::uint32_t> returned_;
};

// A context's own shared memory: the directory, and after it the rings. It has no name in any file
// system, so nothing is left when the process ends.
class Segment {
 public:
  // A range of the segment. Its pages are freed when the lease is destroyed.
  class Lease : boost::noncopyable {
   public:
    Lease(Segment& segment, std::uint64_t bytes);
    ~Lease();

    [[nodiscard]] Extent extent() const { return extent_; }
    [[nodiscard]] Mapping map() const { return Mapping::shared(file_, extent_); }

   private:
    int file_;
    Extent extent_;
  };

  Segment();

  [[nodiscard]] Directory& directory() const {
    return *reinterpret_cast<Directory*>(memory_.data());
  }
  [[nodiscard]] const ibv_gid& gid() const { return gid_; }
  [[nodiscard]] Numbers& keys() { return keys_; }
  [[nodiscard]] Numbers& qp_numbers() { return qp_numbers_; }

 private:
  // Offsets are never used twice, so a peer's stale mapping reaches nothing that is live.
  std::uint64_t end_;
  Descriptor file_;
  Mapping memory_;
  Pipe lifeline_ = Pipe::open();
  ibv_gid gid_{};
  Numbers keys_;
  Numbers qp_numbers_;
};

// Throws an error that the verbs entry points turn into a null result and errno.
[[noreturn]] void refuse(int code);

}  // namespace perftest::shm
