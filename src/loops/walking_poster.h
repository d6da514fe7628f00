#pragma once

#include <bit>
#include <cstdint>

#include "loops/slot_poster.h"

namespace perftest {

// Visits every place of a layout once, and then again: in order, or in one that no prefetcher
// follows.
class AddressWalk {
 public:
  AddressWalk(AddressPattern layout, bool at_random)
      : step_(layout.step),
        places_(layout.span == 0 ? 1 : layout.span / layout.step),
        mask_(std::bit_ceil(places_) - 1),
        multiplier_(at_random ? 0x9e3779b5 : 1),
        increment_(at_random ? 0x7f4a7c15 : 1) {}

  // Modulo a power of two, a multiplier of 1 mod 4 and an odd increment give the full period.
  [[nodiscard]] std::uint64_t next() {
    const std::uint64_t offset = place_ * step_;
    if (multiplier_ == 1 && place_ + 1 == places_) place_ = mask_;
    do {
      place_ = ((place_ * multiplier_) + increment_) & mask_;
    } while (place_ >= places_);
    return offset;
  }

 private:
  std::uint64_t step_;
  std::uint64_t places_;
  std::uint64_t mask_;
  std::uint64_t multiplier_;
  std::uint64_t increment_;
  std::uint64_t place_ = 0;
};

// The poster for --sge and --buffer-size. It finds each message's place by itself.
template <Operation Op>
class WalkingPoster {
 public:
  static constexpr Operation operation = Op;
  static constexpr bool takes_immediate = true;

  WalkingPoster(const QpContext& lane, const Message& message, const ListShape& list = {})
      : poster_(lane, message, list.length),
        walk_(message.walk.span > 0 ? message.walk : list.layout, message.walks_at_random),
        source_(lane.send_buf),
        remote_(lane.remote),
        list_(list),
        transfer_{.bytes = message.bytes, .operand = Op == Operation::fetch_add ? 1 : 0} {}

  void label(std::uint64_t wr_id) { transfer_.label = wr_id; }
  void signal(bool wanted) { transfer_.signalled = wanted; }

  void post(std::uint64_t /*offset*/) {
    add();
    poster_.commit();
  }

  void post_list() {
    for (std::uint32_t count = 1; count <= list_.length; ++count) {
      signal(count % list_.signal_every == 0);
      add();
    }
    poster_.commit();
  }

 private:
  void add() {
    const std::uint64_t offset = walk_.next();
    transfer_.local = source_ + offset;
    transfer_.remote = remote_ + offset;
    poster_.add(transfer_);
  }

  SlotPoster poster_;
  AddressWalk walk_;
  std::uint64_t source_;
  std::uint64_t remote_;
  ListShape list_;
  Transfer transfer_;
};

}  // namespace perftest
