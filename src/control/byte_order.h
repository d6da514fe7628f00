#pragma once

#include <boost/endian/conversion.hpp>
#include <string>
#include <string_view>

namespace perftest {

template <class Unsigned>
[[nodiscard]] std::string big_endian(Unsigned value) {
  boost::endian::native_to_big_inplace(value);
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

// It reads as many bytes as the type has, or all of them if there are fewer.
template <class Unsigned>
[[nodiscard]] Unsigned from_big_endian(std::string_view bytes) {
  Unsigned value = 0;
  bytes = bytes.substr(0, sizeof(value));
  bytes.copy(reinterpret_cast<char*>(&value) + sizeof(value) - bytes.size(), bytes.size());
  return boost::endian::big_to_native(value);
}

}  // namespace perftest
