#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "output/saved/log_lines.h"
#include "result/saved_run.h"

namespace perftest {

// A tool and a size identify a run that a log holds both as a table and as JSON.
using RowName = std::pair<std::string, std::uint64_t>;
inline void add_row_names(std::set<RowName>& names, const SavedRun& run) {
  for (const Measurement& row : run.rows) names.emplace(run.tool, row.size_bytes);
}
[[nodiscard]] inline bool is_among(const std::set<RowName>& names, const SavedRun& run) {
  return !run.rows.empty() && std::ranges::all_of(run.rows, [&](const Measurement& row) {
    return names.contains({run.tool, row.size_bytes});
  });
}

// Finds the tables of perftest 5.6 to 6.29, and our own, among the lines of a log.
class PerftestLog {
 public:
  // Throws for a table that is cut short or cannot be understood.
  void take(std::string_view given, std::size_t number);
  [[nodiscard]] std::vector<SavedRun> finish();

 private:
  using Words = std::vector<std::string_view>;

  struct Table {
    SavedRun run;
    std::size_t line = 0;
    bool is_servers = false;
    bool both_directions = false;
    bool has_heading = false;
    bool is_open = false;  // The table has no closing rule yet.
    bool has_ended = false;
    bool has_peak = false;
    bool awaits_gid = false;
    // The next three members come from perftest-ng's notes on stderr.
    std::uint64_t lost = 0;
    std::uint64_t offered = 0;
    bool is_confirmed = true;

    bool is_overloaded = false;  // A row is marked as overloaded.
    // A server and its client wrote it together, so each row comes twice.
    bool is_shared = false;
    bool peer_has_rows = false;
    bool is_joined = false;  // It was merged into the peer's table.
    std::string local_address;
  };

  // The state of one writer.
  struct Source {
    std::string name;
    std::vector<std::size_t> tables;
    std::vector<std::string> columns;
    std::size_t prefix_words = 0;  // These precede each line, such as a time or a host.
    bool is_waiting = false;
    bool has_just_closed = false;
    bool follows_direction = false;  // The next heading is for one direction of --report-both.
  };

  void take_in_table(Source& source, std::string_view line);
  static void take_note(Table& table, std::string_view line);
  void take_heading(Source& source, std::string_view line, std::size_t at);
  void take_failure(const Source& source, std::string_view line, std::size_t number);
  void take_row(const Source& source, std::string_view line);
  void take_settings(Source& source, std::string_view line);
  void join_with_peers_table(Source& source, std::string_view remote_address);
  void refuse_stray_row(const Source& source, std::string_view line) const;
  static void conclude(Table& table);

  std::vector<Table> tables_;
  LogSources names_;
  std::map<std::string, Source> sources_;
  std::vector<SavedRun> unconnected_;
};

// Parses an --out_json file. Throws if it is not valid.
[[nodiscard]] SavedRun read_perftest_json(const std::string& text);

}  // namespace perftest
