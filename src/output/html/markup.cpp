#include "output/html/markup.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>

#include "util/json_tree.h"
#include "util/units.h"

namespace perftest {
namespace {

std::string scaled(double value, std::span<const char* const> units) {
  std::size_t unit = 0;
  for (; value >= 999.95 && unit + 1 < units.size(); ++unit) value /= 1000;
  return fmt::format("{:.4g}{}", value, units[unit]);
}

}  // namespace

std::string escaped(std::string_view text) {
  std::string safe;
  // The JSON writer mends what is not UTF-8.
  const bool is_ascii =
      std::ranges::all_of(text, [](unsigned char letter) { return letter < 0x80; });
  for (const char letter :
       is_ascii ? std::string(text) : Tree::parse(text_of(Tree(text))).get<std::string>()) {
    if (contains("<>&\"'\n\t", {&letter, 1}))
      safe += fmt::format("&#{};", int{letter});
    else
      safe += static_cast<unsigned char>(letter) < ' ' ? '?' : letter;
  }
  return safe;
}

std::string html_table(const std::vector<Cells>& rows) {
  std::string html = "<div class=scroll><table>";
  for (const Cells& row : rows) {
    html += "<tr>";
    for (const std::string& cell : row)
      html += (&row == rows.data() ? "<th>" : "<td>") + escaped(cell);
    html += '\n';
  }
  return html + "</table></div>\n";
}

std::string folded(std::string_view title, const std::string& html) {
  return fmt::format("<details><summary>{}</summary>{}</details>\n", escaped(title), html);
}

std::string show_bits(double bits_per_second) {
  return scaled(bits_per_second, std::array{" bit/s", " kbit/s", " Mbit/s", " Gbit/s", " Tbit/s"});
}

std::string show_nanoseconds(double nanoseconds) {
  return scaled(nanoseconds, std::array{" ns", " us", " ms", " s"});
}

std::string show_size(std::uint64_t bytes) {
  return bytes % kibibyte == 0 && bytes > 0 ? show_bytes(bytes) : fmt::format("{} B", bytes);
}

std::string show_count(double count) { return scaled(count, std::array{"", "k", "M", "G", "T"}); }

}  // namespace perftest
