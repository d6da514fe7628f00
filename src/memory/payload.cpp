#include "memory/payload.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

namespace perftest {

std::vector<std::byte> parse_payload(std::string_view text) {
  constexpr std::string_view separators = ", \t\r\n";
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    throw Error("it is UTF-16", {}, "save it as UTF-8");
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());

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
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw system_failure(what, errno);
  std::string text;
  std::array<char, 16 * kibibyte> piece{};
  for (ssize_t count = 0; (count = read(file.get(), piece.data(), piece.size())) != 0;) {
    if (count < 0) throw system_failure(what, errno);
    text.append(piece.data(), static_cast<std::size_t>(count));
    if (text.size() > most_bytes) throw Error(what, "it is longer than " + show_bytes(most_bytes));
  }
  try {
    return parse_payload(text);
  } catch (const Error& problem) {
    throw Error(what, problem.what(), problem.fix());
  }
}

}  // namespace perftest
