#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>

namespace perftest {

// A line as a terminal would show it: without colours, overwritten text or no-break spaces.
[[nodiscard]] std::string as_shown(std::string_view line);

// Whether it is one of our own or of upstream perftest's messages of a failed run.
[[nodiscard]] bool tells_of_failure(std::string_view line);

// Tells apart the writers of a log in which a launcher has put a name before each line, as pdsh,
// srun, mpirun and kubectl can.
class LogSources {
 public:
  // `start` is where a table's title or its server's waiting box begins, if the line has either.
  // The name is empty for a line that has none.
  [[nodiscard]] std::string source_of(std::string_view line, std::size_t start);

 private:
  std::set<std::string> before_rules_;
  // By the number of words that they take, the most first.
  std::map<std::size_t, std::set<std::string>, std::greater<>> names_;
};

}  // namespace perftest
