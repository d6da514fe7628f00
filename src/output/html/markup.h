#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "util/text.h"

namespace perftest {

// Escapes text or a quoted attribute for HTML and XML. Characters that XML forbids become '?'.
[[nodiscard]] std::string escaped(std::string_view text);

// The first row is the heading.
[[nodiscard]] std::string html_table(const std::vector<Cells>& rows);
// Wraps `html` in a collapsed section under `title`.
[[nodiscard]] std::string folded(std::string_view title, const std::string& html);

// These format a value with three or four digits and a unit, such as "12.5 Gbit/s".
[[nodiscard]] std::string show_bits(double bits_per_second);
[[nodiscard]] std::string show_nanoseconds(double nanoseconds);
[[nodiscard]] std::string show_count(double count);
// Formats a size without rounding it.
[[nodiscard]] std::string show_size(std::uint64_t bytes);

}  // namespace perftest
