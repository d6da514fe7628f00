#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <future>
#include <thread>
#include <vector>

#include "loops/traffic.h"

namespace perftest {

// The target of plain UC writes gets no completions. So it poisons the last bytes of each place
// that they land in, and a thread looks now and then whether those have been overwritten.
class WriteWatcher {
 public:
  WriteWatcher(const Bench& bench, const Round& round);
  WriteWatcher(const WriteWatcher&) = delete;
  WriteWatcher& operator=(const WriteWatcher&) = delete;
  ~WriteWatcher() { stop_watching(); }

  // Waits for the sender's end and for its last messages, and then takes the poison away.
  void finish();
  [[nodiscard]] std::uint64_t changes_seen() const { return changes_; }

 private:
  using Word = std::array<std::byte, 8>;
  // Places that are near each other are read at once, since each access to a GPU is slow.
  struct Stretch {
    const Lane* lane;
    std::uint64_t address;
    std::vector<Word> contents;  // What the poison has replaced.
  };

  void watch(const std::future<void>& over);
  void stop_watching();
  enum class Leave : std::uint8_t { poison, contents };
  // True if any place has been written since the last sweep.
  bool sweep(Leave leave);
  bool look();

  Bench bench_;
  Duration straggler_time_;
  std::size_t poisoned_bytes_;
  std::size_t step_;
  Word poison_{};
  std::vector<Stretch> stretches_;
  std::atomic<std::uint64_t> changes_ = 0;
  std::promise<void> over_;
  std::thread thread_;
};

}  // namespace perftest
