#pragma once

#include <bit>
#include <cstdint>

namespace perftest {

// Where in a buffer each message goes. The places are `step` bytes apart, and are used in turn.
struct AddressPattern {
  std::uint64_t step = 0;
  std::uint64_t places = 1;
  bool is_random = false;  // Each lap visits the places in one fixed, shuffled order.

  [[nodiscard]] std::uint64_t span() const { return step * places; }

  [[nodiscard]] std::uint64_t offset_of(std::uint64_t number) const {
    return offset_at(number % places);
  }
  // `turn` is below `places`.
  [[nodiscard]] std::uint64_t offset_at(std::uint64_t turn) const {
    return step * (is_random ? shuffled(turn) : turn);
  }

 private:
  // Each pass is a bijection on the numbers up to `mask`. Repeating it until the result is in range
  // gives a permutation of the places (cycle walking).
  [[nodiscard]] std::uint64_t shuffled(std::uint64_t place) const {
    const std::uint64_t mask = std::bit_ceil(places) - 1;
    const auto shift = static_cast<unsigned>(std::bit_width(mask) / 2) + 1;
    do {
      place = ((place * 0x9e3779b5) + 0x7f4a7c15) & mask;
      place ^= place >> shift;
    } while (place >= places);
    return place;
  }
};

}  // namespace perftest
