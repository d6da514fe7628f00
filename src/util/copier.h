#pragma once

#include <boost/core/noncopyable.hpp>
#include <cstddef>
#include <cstdint>
#include <span>

namespace perftest {

// Copies to and from memory that the CPU must not touch. Any thread may call it, and a copy is
// complete when the call returns.
class Copier : boost::noncopyable {
 public:
  virtual ~Copier() = default;

  virtual void copy_in(std::uint64_t address, std::span<const std::byte> bytes) const = 0;
  virtual void copy_out(std::uint64_t address, std::span<std::byte> bytes) const = 0;
};

}  // namespace perftest
