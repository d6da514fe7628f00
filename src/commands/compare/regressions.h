#pragma once

#include <span>

#include "result/saved_run.h"
#include "stats/confidence.h"

namespace perftest {

enum class Compared : std::uint8_t { bandwidth, median, mean, tail, rate, loss };

// The shares by which a figure may be worse. Loss may grow by the first, as a share of all
// messages.
struct Thresholds {
  double primary = 0.05;
  double tail = 0.5;
};

struct Change {
  std::string row;
  Compared figure = Compared::bandwidth;
  double before = 0;  // The means of the repeats.
  double after = 0;
  std::optional<Interval> ratio;   // of after to before; it holds for all the changes at once
  bool is_past_threshold = false;  // That fails the comparison.
  bool is_unsure = false;          // The repeats differ so much that noise could explain it.
};

struct Difference {
  std::string setting;
  std::string before;
  std::string after;

  auto operator<=>(const Difference&) const = default;
};

struct Comparison {
  std::vector<Change> changes;
  std::vector<std::string> missing;  // from the later
  std::size_t added = 0;
  std::vector<Difference> differences;
  std::vector<std::string> failures;
  bool has_perftest = false;

  [[nodiscard]] bool is_good() const;
};

[[nodiscard]] Comparison compare_runs(std::span<const SavedRun> before,
                                      std::span<const SavedRun> after, Thresholds thresholds);

}  // namespace perftest
