#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "engine/queue.h"
#include "util/mapping.h"
#include "util/units.h"

namespace perftest {

// The CPU reaches host memory in place, and GPU memory through a copy on the host.

// Each thread has one staging buffer, so the result is valid only until the next call.
[[nodiscard]] inline std::span<std::byte> stage(std::size_t bytes) {
  thread_local std::vector<std::byte> staged;
  if (staged.size() < bytes) staged.resize(bytes);
  return std::span(staged).first(bytes);
}

[[nodiscard]] inline std::byte* read_from(const QpBuffers& buffers, std::uint64_t address,
                                          std::size_t bytes) {
  if (buffers.copier == nullptr) return pointer_to(address);
  buffers.copier->copy_out(address, stage(bytes));
  return stage(bytes).data();
}

// `content` has a member `fill(data, bytes)`.
void write_to(const QpBuffers& buffers, std::uint64_t address, std::size_t bytes,
              const auto& content) {
  content.fill(buffers.copier == nullptr ? pointer_to(address) : stage(bytes).data(), bytes);
  if (buffers.copier != nullptr) buffers.copier->copy_in(address, stage(bytes));
}

inline void fill_bytes(const QpBuffers& buffers, std::uint64_t address, std::size_t bytes,
                       std::uint8_t value = 0) {
  struct Constant {
    std::uint8_t byte;
    void fill(std::byte* data, std::size_t count) const { std::memset(data, byte, count); }
  };
  // A large GPU buffer is filled in parts, so that its staging buffer stays small.
  constexpr std::size_t part = 16 * mebibyte;
  for (std::size_t done = 0; done < bytes; done += part)
    write_to(buffers, address + done, std::min(part, bytes - done), Constant{value});
}

}  // namespace perftest
