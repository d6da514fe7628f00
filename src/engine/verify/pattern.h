#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

namespace perftest {

// The content of one message under --verify: little-endian words that count up from a key.
class Pattern {
 public:
  // `stream` tells apart the rounds, the queue pairs and the two directions.
  Pattern(std::uint64_t stream, std::uint64_t sequence);

  void fill(std::byte* data, std::size_t bytes) const;
  [[nodiscard]] std::optional<std::size_t> first_difference(const std::byte* data,
                                                            std::size_t bytes) const;
  [[nodiscard]] std::byte at(std::size_t offset) const;

 private:
  std::uint64_t key_;
};

// An error names a message by this.
struct MessageName {
  std::uint32_t channel = 0;  // This is a queue pair, or a frame's flow.
  std::uint64_t sequence = 0;
  bool is_frame = false;
};

[[noreturn, gnu::cold]] void fail_content(MessageName name, const Pattern& pattern,
                                          const std::byte* data, std::size_t bytes,
                                          std::size_t offset);
[[noreturn, gnu::cold]] void fail_check(MessageName name, const char* what, std::uint64_t expected,
                                        std::uint64_t found);

inline void check_content(MessageName name, const Pattern& pattern, const std::byte* data,
                          std::size_t bytes) {
  if (const auto offset = pattern.first_difference(data, bytes)) [[unlikely]]
    fail_content(name, pattern, data, bytes, *offset);
}

}  // namespace perftest
