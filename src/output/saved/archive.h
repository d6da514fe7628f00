#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "output/saved/cluster_document.h"
#include "result/saved_run.h"
#include "util/units.h"

namespace perftest {

// What one file holds.
struct Archive {
  std::string name;
  std::vector<SavedRun> runs;
  std::vector<std::string> not_run;  // These are a suite's skipped cases, each with its reason.
  std::vector<ClusterResult> clusters;
};

inline constexpr std::uint64_t largest_archive_bytes = gibibyte;
inline constexpr unsigned deepest_archive = 32;

// `compare` needs no curves.
enum class Detail : std::uint8_t { figures, curves };

struct Reading {
  Detail detail = Detail::figures;
  // Runs that differ only in such members of their "plan" are repeats of one test.
  bool (*is_incidental)(std::string_view key) = [](std::string_view) { return false; };
};

// Finds our JSON results and upstream's tables or JSON among any other text. The archive is never
// empty: this throws instead, without naming the file.
[[nodiscard]] Archive parse_archive(std::string_view text, const Reading& reading);
[[nodiscard]] Archive read_archive(const std::string& path, const Reading& reading);

}  // namespace perftest
