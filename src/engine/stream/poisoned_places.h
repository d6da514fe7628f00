#pragma once

#include <array>
#include <boost/core/noncopyable.hpp>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "engine/queue.h"

namespace perftest {

// Places in the receive buffers that hold a random word while this lives, so that a write to
// any of them shows. The buffer may be the user's file, so what was there is put back.
class PoisonedPlaces : boost::noncopyable {
 public:
  static constexpr std::uint32_t most_bytes = 8;

  // Each place has `bytes`, and those of one `add` are `step` apart.
  PoisonedPlaces(std::size_t bytes, std::size_t step);
  ~PoisonedPlaces();

  void add(const QpBuffers& qp, std::uint64_t address, std::size_t places);
  // Poisons them again. True if any had been written.
  bool renew();

 private:
  using Word = std::array<std::byte, most_bytes>;
  // Places that are near each other are read at once, since each access to a GPU is slow.
  struct Stretch {
    const QpBuffers* qp;
    std::uint64_t address;
    std::vector<Word> contents;  // What the poison has replaced.
  };
  enum class Leave : std::uint8_t { poison, contents };

  bool sweep(Stretch& stretch, Leave leave) const;

  std::size_t bytes_;
  std::size_t step_;
  Word poison_{};
  std::vector<Stretch> stretches_;
};

}  // namespace perftest
