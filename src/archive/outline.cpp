#include "archive/outline.h"

#include <fmt/format.h>

#include "archive/archive.h"
#include "util/error.h"

namespace perftest {
namespace {

// The place of its closing quote, or beyond the text.
std::size_t end_of_string(std::string_view text, std::size_t at) {
  for (++at; at < text.size() && text[at] != '"'; ++at)
    if (text[at] == '\\') ++at;
  return at;
}

class Outliner {
 public:
  explicit Outliner(std::string_view text) : text_(text) {}

  std::optional<Outline> outline() {
    for (std::size_t at = 0; at < text_.size(); ++at) {
      const char letter = text_[at];
      if (letter == '"') {
        const std::size_t start = at + 1;
        at = end_of_string(text_, at);
        last_string_ = text_.substr(start, at - start);
      } else if (letter == '{' || letter == '[') {
        open_at(at);
      } else if (letter == ',' || letter == ']' || letter == '}') {
        if (depth_ == 2 && item_at_ != 0) end_item(at);
        if (letter == ',' || --depth_ != 0) continue;
        outline_.bytes = at + 1;
        outline_.shell += text_.substr(copied_, outline_.bytes - copied_);
        return std::move(outline_);
      }
    }
    return std::nullopt;
  }

 private:
  void open_at(std::size_t at) {
    if (++depth_ > deepest_archive)
      throw Error(fmt::format("it nests more than {} deep", deepest_archive));
    if (depth_ != 2 || text_[at] != '[' || (last_string_ != "runs" && last_string_ != "pairs"))
      return;
    item_at_ = at + 1;
    outline_.shell += text_.substr(copied_, item_at_ - copied_);
  }

  void end_item(std::size_t at) {
    const std::string_view item = text_.substr(item_at_, at - item_at_);
    if (item.find_first_not_of(" \t\r\n") != std::string_view::npos) outline_.items.push_back(item);
    item_at_ = text_[at] == ',' ? at + 1 : 0;
    copied_ = at;
  }

  std::string_view text_;
  Outline outline_;
  std::string_view last_string_;
  std::size_t copied_ = 0;
  std::size_t item_at_ = 0;  // within the list
  unsigned depth_ = 0;
};

}  // namespace

std::optional<Outline> outline_of(std::string_view text) { return Outliner(text).outline(); }

}  // namespace perftest
