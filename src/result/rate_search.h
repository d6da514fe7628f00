#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "util/names.h"
#include "workload/workload.h"

namespace perftest {

// What one trial of a search showed. The rates are frames a second in one direction.
struct TrialResult {
  double offered_per_second = 0;
  double sent_per_second = 0;
  double seconds = 0;
  bool is_full_length = false;
  std::uint64_t sent = 0;
  std::uint64_t lost = 0;
  std::uint64_t dropped_by_sender = 0;  // This and the next are among `lost`.
  std::uint64_t dropped_by_receiver = 0;
  bool catches_up = false;
  double worst_lost_share = 0;  // This is of the direction that lost more.

  [[nodiscard]] double proven_per_second() const {
    return std::min(offered_per_second, sent_per_second);
  }
  [[nodiscard]] double lost_share() const {
    return sent == 0 ? 0 : static_cast<double>(lost) / static_cast<double>(sent);
  }
};

enum class TrialOutcome : std::uint8_t { passed, lossy, underfilled, inconclusive };
inline constexpr auto trial_outcome_names =
    name_table<TrialOutcome>({{TrialOutcome::passed, "passed"},
                              {TrialOutcome::lossy, "lossy"},
                              {TrialOutcome::underfilled, "underfilled"},
                              {TrialOutcome::inconclusive, "inconclusive"}});

// What kept the rate from being higher.
enum class SearchLimit : std::uint8_t {
  network,
  line_rate,
  rate_limit,
  sender,
  egress_queue,
  receiver
};
inline constexpr auto search_limit_names =
    name_table<SearchLimit>({{SearchLimit::network, "network"},
                             {SearchLimit::line_rate, "line_rate"},
                             {SearchLimit::rate_limit, "rate_limit"},
                             {SearchLimit::sender, "sender"},
                             {SearchLimit::egress_queue, "egress_queue"},
                             {SearchLimit::receiver, "receiver"}});

// The search for one loss goal and size, as a row reports it.
struct SearchResult {
  double loss_goal = 0;  // This is a share of the frames.
  std::vector<TrialResult> trials;
  std::optional<SearchLimit> limit;  // It is absent if no rate was found.
  // This is how far the rate found may be below the true limit, as a share of that limit.
  std::optional<double> width;

  [[nodiscard]] TrialOutcome outcome_of(const TrialResult& trial) const;
  // True if the path may carry more than the rate found.
  [[nodiscard]] bool is_lower_bound() const {
    return limit && limit != SearchLimit::network && limit != SearchLimit::line_rate;
  }
};

// Finds the highest rate whose loss is within a goal. Short trials narrow it, guided by how much
// each failed one delivered, and a full-length one confirms it.
class RateSearch {
 public:
  static constexpr double width = 0.005;
  // A trial is underfilled if it sends less than this share of its rate.
  static constexpr double least_fill = 0.99;

  struct Rules {
    double loss_goal = 0;
    double top_per_second = 0;
    SearchLimit top = SearchLimit::line_rate;
    Duration full_length{};
    std::uint32_t fewest_frames = 0;  // A trial needs so many, for each flow to be tried.
  };

  // The trials of a search for a lower goal tell as much about this one.
  explicit RateSearch(const Rules& rules, std::vector<TrialResult> earlier = {})
      : rules_(rules),
        first_own_(earlier.size()),
        result_{.loss_goal = rules.loss_goal, .trials = std::move(earlier)} {}

  // Nothing once the search is over.
  [[nodiscard]] std::optional<Trial> next() const;
  void record(const TrialResult& trial) { result_.trials.push_back(trial); }

  [[nodiscard]] const std::vector<TrialResult>& trials() const { return result_.trials; }
  // Returns which of those confirmed the rate found.
  [[nodiscard]] std::optional<std::size_t> confirmation() const;
  // Of the earlier trials, it lists only those that bound the rate.
  [[nodiscard]] SearchResult result() const;

 private:
  struct Bounds;

  [[nodiscard]] Bounds bounds() const;
  [[nodiscard]] bool must_repeat(std::size_t index) const;
  [[nodiscard]] double running_rate(const TrialResult& trial) const;
  [[nodiscard]] double delivered_within_goal(const TrialResult& trial) const;
  [[nodiscard]] double below(const Bounds& bounds) const;
  [[nodiscard]] SearchLimit limit_shown_by(const TrialResult& upper) const;

  Rules rules_;
  std::size_t first_own_;
  SearchResult result_;
};

// Says what held a search back, if that was not the network.
[[nodiscard]] std::optional<std::string> describe_limit(const SearchResult& search,
                                                        std::uint64_t size_bytes);

}  // namespace perftest
