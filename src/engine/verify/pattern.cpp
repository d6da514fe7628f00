#include "engine/verify/pattern.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <string>

#include "util/error.h"

namespace perftest {
namespace {

constexpr std::uint64_t word_step = 0x9e3779b97f4a7c15;  // odd, so no word of a message repeats
constexpr std::size_t block_bytes = 32;
constexpr const char* corruption_remedy =
    "suspect the adapters, their firmware, PCIe and the memory of both hosts";

using Block [[gnu::vector_size(block_bytes)]] = std::uint64_t;

std::uint64_t scrambled(std::uint64_t value) {
  for (int pass = 0; pass < 2; ++pass) value = (value ^ (value >> 31U)) * word_step;
  return value ^ (value >> 29U);
}

// Fills, or compares. True if any block differed.
template <class Byte>
[[gnu::always_inline]] inline bool sweep(std::uint64_t key, Byte* data, std::size_t blocks) {
  Block words{key, key + word_step, key + (2 * word_step), key + (3 * word_step)};
  Block differences{};
#pragma GCC unroll 4
  for (; blocks != 0; --blocks, data += block_bytes, words += 4 * word_step) {
    if constexpr (std::is_const_v<Byte>) {
      Block found;
      std::memcpy(&found, data, block_bytes);
      differences |= found ^ words;
    } else {
      std::memcpy(data, &words, block_bytes);
    }
  }
  return (differences[0] | differences[1] | differences[2] | differences[3]) != 0;
}

#if defined(__x86_64__)
template <class Byte>
[[gnu::target("avx2")]] bool sweep_wide(std::uint64_t key, Byte* data, std::size_t blocks) {
  return sweep(key, data, blocks);
}
#endif

// How many bytes were filled, or found good. The rest is for the caller, byte by byte.
template <class Byte>
std::size_t sweep_blocks(std::uint64_t key, Byte* data, std::size_t bytes) {
  const std::size_t blocks = std::endian::native == std::endian::little ? bytes / block_bytes : 0;
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2"))
    return sweep_wide(key, data, blocks) ? 0 : blocks * block_bytes;
#endif
  return sweep(key, data, blocks) ? 0 : blocks * block_bytes;
}

std::string failure_of(MessageName name) {
  return name.is_frame
             ? fmt::format("--verify failed on frame {} of flow {}", name.sequence, name.channel)
             : fmt::format("--verify failed on message {} of queue pair {}", name.sequence,
                           name.channel);
}

}  // namespace

// The first byte is never zero, and differs between messages that are near or a ring apart. So even
// a message of one byte is caught if it is missing or stale.
Pattern::Pattern(std::uint64_t stream, std::uint64_t sequence)
    : key_((scrambled(scrambled(stream) + sequence) << 8U) | (1 + ((stream + sequence) % 251))) {}

std::byte Pattern::at(std::size_t offset) const {
  return static_cast<std::byte>((key_ + (offset / 8 * word_step)) >> (offset % 8 * 8));
}

void Pattern::fill(std::byte* data, std::size_t bytes) const {
  for (std::size_t offset = sweep_blocks(key_, data, bytes); offset < bytes; ++offset)
    data[offset] = at(offset);
}

std::optional<std::size_t> Pattern::first_difference(const std::byte* data,
                                                     std::size_t bytes) const {
  for (std::size_t offset = sweep_blocks(key_, data, bytes); offset < bytes; ++offset)
    if (data[offset] != at(offset)) return offset;
  return std::nullopt;
}

void fail_content(MessageName name, const Pattern& pattern, const std::byte* data,
                  std::size_t bytes, std::size_t offset) {
  std::string expected;
  std::string found;
  for (std::size_t at = offset; at < std::min(bytes, offset + 8); ++at) {
    expected += fmt::format("{:02x}", static_cast<unsigned>(pattern.at(at)));
    found += fmt::format("{:02x}", static_cast<unsigned>(data[at]));
  }
  throw Error(
      failure_of(name),
      fmt::format("at offset {} of {}, expected {} and found {}", offset, bytes, expected, found),
      corruption_remedy);
}

void fail_check(MessageName name, const char* what, std::uint64_t expected, std::uint64_t found) {
  throw Error(failure_of(name),
              fmt::format("as {}, expected {} and found {}", what, expected, found),
              corruption_remedy);
}

}  // namespace perftest
