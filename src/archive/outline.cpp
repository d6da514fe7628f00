#include "archive/outline.h"

#include <fmt/core.h>

#include "archive/archive.h"
#include "base/error.h"

namespace perftest {
namespace {

// The place of its closing quote, or beyond the text.
std::size_t end_of_string(std::string_view text, std::size_t at) {
  for (++at; at < text.size() && text[at] != '"'; ++at)
    if (text[at] == '\\') ++at;
  return at;
}

}  // namespace

std::optional<Outline> outline_of(std::string_view text) {
  Outline outline;
  std::string_view last_string;
  std::size_t copied = 0;
  std::size_t item_at = 0;  // within the list
  unsigned depth = 0;
  const auto end_item = [&](std::size_t at) {
    const std::string_view item = text.substr(item_at, at - item_at);
    if (item.find_first_not_of(" \t\r\n") != std::string_view::npos) outline.items.push_back(item);
    item_at = text[at] == ',' ? at + 1 : 0;
    copied = at;
  };
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '"') {
      const std::size_t start = at + 1;
      at = end_of_string(text, at);
      last_string = text.substr(start, at - start);
    } else if (letter == '{' || letter == '[') {
      if (++depth > deepest_archive)
        throw Error(fmt::format("it nests more than {} deep", deepest_archive));
      if (depth != 2 || letter != '[' || (last_string != "runs" && last_string != "pairs"))
        continue;
      item_at = at + 1;
      outline.shell += text.substr(copied, item_at - copied);
    } else if (letter == ',' || letter == ']' || letter == '}') {
      if (depth == 2 && item_at != 0) end_item(at);
      if (letter == ',' || --depth != 0) continue;
      outline.bytes = at + 1;
      outline.shell += text.substr(copied, outline.bytes - copied);
      return outline;
    }
  }
  return std::nullopt;
}

}  // namespace perftest
