#include "output/saved/archive.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "output/saved/documents.h"
#include "output/saved/perftest_log.h"
#include "util/error.h"
#include "util/text.h"
#include "util/text_file.h"

namespace perftest {
namespace {

bool begins_object(std::string_view text) {
  const std::size_t brace = text.find_first_not_of(" \t");
  if (brace == std::string_view::npos || text[brace] != '{') return false;
  const std::size_t next = text.find_first_not_of(" \t\r\n", brace + 1);
  return next == std::string_view::npos || text[next] == '"' ||
         text.substr(next).starts_with("test_info");
}

Error cut_short() {
  return Error("the JSON that starts there has no end", "the file is cut short");
}

class ArchiveReader {
 public:
  ArchiveReader(std::string_view text, const Reading& reading) : rest_(text), reading_(reading) {}

  Archive read() {
    while (!rest_.empty()) {
      try {
        begins_object(rest_) ? take_object() : take_line();
      } catch (const Error& problem) {
        throw Error(fmt::format("at line {}", line_), problem.what(), problem.fix());
      }
    }
    add_other_runs(log_.finish());
    add_other_runs(std::move(from_perftest_json_));
    if (!archive_.runs.empty() || !archive_.clusters.empty()) return std::move(archive_);
    if (passed_over_) throw Error(*passed_over_);
    throw Error("it has no result of perftest-ng's, and no table or JSON of perftest's");
  }

 private:
  // A log may hold both a run's table and its JSON, which are not two runs.
  void add_other_runs(std::vector<SavedRun> runs) {
    std::set<RowName> known;
    for (const SavedRun& run : archive_.runs) add_row_names(known, run);
    for (SavedRun& run : runs)
      if (!is_among(known, run) || run.failure) archive_.runs.push_back(std::move(run));
  }

  void advance(std::size_t bytes) {
    line_ += static_cast<std::size_t>(std::ranges::count(rest_.substr(0, bytes), '\n'));
    rest_.remove_prefix(bytes);
  }

  void take_line() {
    const std::string_view line = rest_.substr(0, rest_.find('\n'));
    log_.take(line, line_);
    advance(std::min(line.size() + 1, rest_.size()));
  }

  // Upstream's JSON is often not valid, but it always ends where two objects close together.
  void take_upstream_json() {
    std::size_t end = rest_.find('}');
    for (; end != std::string_view::npos; end = rest_.find('}', end + 1))
      if (rest_[rest_.find_last_not_of(", \t\r\n", end - 1)] == '}') break;
    if (end == std::string_view::npos) throw cut_short();
    try {
      from_perftest_json_.push_back(read_perftest_json(std::string(rest_.substr(0, end + 1))));
    } catch (const Error& problem) {
      passed_over_ = problem;
    }
    advance(end + 1);
  }

  void take_object() {
    if (contains(rest_.substr(0, 32), "test_info")) {
      take_upstream_json();
    } else if (const auto bytes = read_document(rest_, reading_, archive_)) {
      advance(*bytes);
    } else {
      // A cluster's journal may end in the middle of a round.
      if (archive_.clusters.empty() || archive_.clusters.back().is_complete) throw cut_short();
      rest_ = {};
    }
  }

  std::string_view rest_;
  Reading reading_;
  std::size_t line_ = 1;
  Archive archive_;
  PerftestLog log_;
  std::vector<SavedRun> from_perftest_json_;
  std::optional<Error> passed_over_;
};

}  // namespace

Archive parse_archive(std::string_view text, const Reading& reading) {
  if (text.find_first_not_of(" \t\r\n") == std::string_view::npos) throw Error("it is empty");
  return ArchiveReader(text, reading).read();
}

Archive read_archive(const std::string& path, const Reading& reading) {
  try {
    Archive archive = parse_archive(read_text_file(path, largest_archive_bytes), reading);
    archive.name = path;
    return archive;
  } catch (const Error& problem) {
    throw Error("cannot read " + printable(path), problem.what(), problem.fix());
  }
}

}  // namespace perftest
