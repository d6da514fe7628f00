#pragma once

#include <span>

#include "analysis/saved_run.h"
#include "measure/confidence.h"

namespace perftest {

enum class Compared : std::uint8_t { bandwidth, median, mean, tail };

struct Change {
  std::string row;
  Compared figure = Compared::bandwidth;
  double before = 0;  // geometric means
  double after = 0;
  std::optional<Interval> ratio;  // of after to before; it holds for all the changes at once
  bool is_past_threshold = false;
  bool is_regression = false;  // and beyond the noise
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

// `threshold` is the share by which a figure may be worse.
[[nodiscard]] Comparison compare_runs(std::span<const SavedRun> before,
                                      std::span<const SavedRun> after, double threshold);

}  // namespace perftest
