#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>

namespace perftest {

// Returns a line as a terminal would show it: without colours, overwritten text or no-break spaces.
[[nodiscard]] std::string as_shown(std::string_view line);

// True if the line is a failure message of perftest-ng or of upstream perftest.
[[nodiscard]] bool tells_of_failure(std::string_view line);

// Tells apart the writers of a log in which a launcher has put a name before each line, as pdsh,
// srun, mpirun and kubectl can.
class LogSources {
 public:
  // Returns the line's launcher prefix, which may be empty. `start` is where a table's title or a
  // server's waiting box begins, if the line has either.
  [[nodiscard]] std::string source_of(std::string_view line, std::size_t start);

 private:
  std::set<std::string> before_rules_;
  // The names are grouped by their number of words, longest first.
  std::map<std::size_t, std::set<std::string>, std::greater<>> names_;
};

}  // namespace perftest
