#pragma once

#include <map>
#include <string>

namespace perftest {

// What takes the place of each @@NAME@@ in a template. A name that is not here is another
// template's.
using Blanks = std::map<std::string, std::string>;

// For the manual page of a tool, or for perftest(1).
[[nodiscard]] Blanks page_blanks(const std::string& name);

}  // namespace perftest
