#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "util/text.h"

namespace perftest {

// As text or a quoted attribute, in HTML and in XML. What XML cannot hold becomes '?'.
[[nodiscard]] std::string escaped(std::string_view text);

// The first row is the heading.
[[nodiscard]] std::string html_table(const std::vector<Cells>& rows);
// Folded away, under its `title`.
[[nodiscard]] std::string folded(std::string_view title, const std::string& html);

// With three or four digits and a unit, such as "12.5 Gbit/s".
[[nodiscard]] std::string show_bits(double bits_per_second);
[[nodiscard]] std::string show_nanoseconds(double nanoseconds);
[[nodiscard]] std::string show_count(double count);
// Exactly.
[[nodiscard]] std::string show_size(std::uint64_t bytes);

}  // namespace perftest
