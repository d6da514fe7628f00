#pragma once

#include <cstdint>
#include <string>

namespace perftest {

// All of it, without a byte order mark. Throws the bare cause if it is longer than `most_bytes`, or
// is UTF-16.
[[nodiscard]] std::string read_text_file(const std::string& path, std::uint64_t most_bytes);

}  // namespace perftest
