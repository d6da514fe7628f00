#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace perftest {

// Copies to and from memory that the CPU must not touch. Any thread may call it, and a copy is
// complete when the call returns.
class Copier {
 public:
  Copier() = default;
  Copier(const Copier&) = delete;
  Copier& operator=(const Copier&) = delete;
  virtual ~Copier() = default;

  virtual void copy_in(std::uint64_t address, std::span<const std::byte> bytes) const = 0;
  virtual void copy_out(std::uint64_t address, std::span<std::byte> bytes) const = 0;
};

}  // namespace perftest
