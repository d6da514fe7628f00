#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "measure/flows.h"

namespace perftest {

// Counts the frames that arrive on each flow, and those that come twice or out of order, in
// constant time and memory.
class Ledger {
 public:
  explicit Ledger(std::uint32_t flows) : flows_(flows), seen_(remembered_frames / 64) {}

  // False for a frame that has come before.
  bool enter(std::uint32_t flow, std::uint64_t sequence) {
    Entry& entry = flows_[flow];
    if (!is_new(sequence)) [[unlikely]] {
      ++entry.duplicated;
      return false;
    }
    if (sequence < entry.next) [[unlikely]]
      ++entry.reordered;
    else
      entry.next = sequence + 1;
    enter(flow);
    return true;
  }

  // For a frame with no number.
  void enter(std::uint32_t flow) {
    ++flows_[flow].arrived;
    ++total_;
  }

  void clear() {
    if (std::exchange(total_, 0) == 0) return;
    std::ranges::fill(flows_, Entry{});
    std::ranges::fill(seen_, Word{});
  }

  [[nodiscard]] std::uint64_t total() const { return total_; }

  // With no figure for loss.
  [[nodiscard]] FlowCount count(std::uint32_t flow, bool numbered) const {
    const Entry& entry = flows_.at(flow);
    if (!numbered) return {.messages = entry.arrived};
    return {
        .messages = entry.arrived, .reordered = entry.reordered, .duplicated = entry.duplicated};
  }

 private:
  // A copy that is later than this is taken for a new frame.
  static constexpr std::uint64_t remembered_frames = std::uint64_t{1} << 20U;

  struct Entry {
    std::uint64_t arrived = 0;
    std::uint64_t reordered = 0;
    std::uint64_t duplicated = 0;
    std::uint64_t next = 0;
  };

  // A bit for each of 64 consecutive numbers.
  struct Word {
    std::uint64_t index = 0;
    std::uint64_t bits = 0;
  };

  bool is_new(std::uint64_t sequence) {
    const std::uint64_t index = sequence / 64;
    const std::uint64_t bit = std::uint64_t{1} << (sequence % 64);
    Word& word = seen_[index % (remembered_frames / 64)];
    if (word.index > index) return true;
    if (word.index < index) word = {.index = index};
    return (std::exchange(word.bits, word.bits | bit) & bit) == 0;
  }

  std::vector<Entry> flows_;
  std::vector<Word> seen_;
  std::uint64_t total_ = 0;
};

}  // namespace perftest
