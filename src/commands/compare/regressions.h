#pragma once

#include <span>

#include "result/saved_run.h"
#include "stats/confidence.h"

namespace perftest {

enum class Compared : std::uint8_t { bandwidth, median, mean, tail, rate, loss };

// The fractions by which a figure may get worse. `primary` also limits the growth of loss, as a
// fraction of all messages.
struct Thresholds {
  double primary = 0.05;
  double tail = 0.5;
};

struct Change {
  std::string row;
  Compared figure = Compared::bandwidth;
  double before = 0;  // `before` and `after` are means over the repeats.
  double after = 0;
  // This confidence interval of after / before holds for all the changes at once.
  std::optional<Interval> ratio;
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
  std::vector<std::string> missing;  // These rows are absent from the later file.
  std::size_t added = 0;
  std::vector<Difference> differences;
  std::vector<std::string> failures;
  bool has_perftest = false;

  [[nodiscard]] bool is_good() const;
};

[[nodiscard]] Comparison compare_runs(std::span<const SavedRun> before,
                                      std::span<const SavedRun> after, Thresholds thresholds);

}  // namespace perftest
