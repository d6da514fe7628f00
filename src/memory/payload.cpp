#include "memory/payload.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstdint>

#include "util/error.h"
#include "util/text.h"
#include "util/text_file.h"
#include "util/units.h"

namespace perftest {

std::vector<std::byte> parse_payload(std::string_view text) {
  constexpr std::string_view separators = ", \t\r\n";

  std::vector<std::byte> bytes;
  for (std::size_t at = text.find_first_not_of(separators); at != std::string_view::npos;) {
    const std::string_view word = text.substr(at, text.find_first_of(separators, at) - at);
    const bool has_prefix = word.size() > 2 && (word.starts_with("0x") || word.starts_with("0X"));
    std::uint32_t value = 0;
    const auto read = std::from_chars(word.begin() + (has_prefix ? 2 : 0), word.end(), value, 16);
    if (!has_prefix || read.ptr != word.end() || read.ec != std::errc{}) {
      const std::string_view before = text.substr(0, at);
      throw Error(fmt::format("word {}, at line {}, column {}, is '{}'", (bytes.size() / 4) + 1,
                              std::ranges::count(before, '\n') + 1,
                              at - (before.rfind('\n') + 1) + 1, printable(word, 24)),
                  {}, "a word is 0x and up to eight hexadecimal digits");
    }
    for (unsigned shift = 0; shift < 32; shift += 8)
      bytes.push_back(static_cast<std::byte>(value >> shift));
    at = text.find_first_not_of(separators, at + word.size());
  }
  if (bytes.empty()) throw Error("it has no words");
  return bytes;
}

std::vector<std::byte> read_payload(const std::string& path) {
  constexpr std::size_t most_bytes = 64 * mebibyte;
  const std::string what = "cannot read the payload in " + printable(path);
  try {
    return parse_payload(read_text_file(path, most_bytes));
  } catch (const Error& problem) {
    throw Error(what, problem.what(), problem.fix());
  }
}

}  // namespace perftest
