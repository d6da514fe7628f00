#pragma once

#include <cstdint>
#include <string>

namespace perftest {

// Reads the whole file and strips any byte order mark. Throws if it is UTF-16 or longer than
// `most_bytes`. The error has only the cause, so the caller must name the file.
[[nodiscard]] std::string read_text_file(const std::string& path, std::uint64_t most_bytes);

}  // namespace perftest
