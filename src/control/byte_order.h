#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace perftest {

template <class Unsigned>
[[nodiscard]] std::string big_endian(Unsigned value) {
  std::string bytes(sizeof(Unsigned), '\0');
  for (auto byte = bytes.rbegin(); byte != bytes.rend(); ++byte, value >>= 8U)
    *byte = static_cast<char>(value & 0xffU);
  return bytes;
}

template <class Unsigned>
[[nodiscard]] Unsigned from_big_endian(std::string_view bytes) {
  Unsigned value = 0;
  for (const char byte : bytes.substr(0, sizeof(Unsigned)))
    value = (value << 8U) | static_cast<unsigned char>(byte);
  return value;
}

}  // namespace perftest
