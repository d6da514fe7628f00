#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace perftest {

// The bytes of a --payload_file_path file: 32-bit hexadecimal words, each stored little-endian.
// Commas or white space set them apart. Throws, with the position, for anything else.
[[nodiscard]] std::vector<std::byte> parse_payload(std::string_view text);

[[nodiscard]] std::vector<std::byte> read_payload(const std::string& path);

}  // namespace perftest
