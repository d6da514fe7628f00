#include "result/rate_search.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <cmath>

namespace perftest {
namespace {

constexpr double line_per_second = 14.88e6;

// A shaper with a buffer, behind a sender with a top rate of its own.
struct ShapedPath {
  double per_second = line_per_second;
  double buffer_frames = 0;
  double sender_per_second = line_per_second;
  std::size_t interrupted_trial = SIZE_MAX;

  [[nodiscard]] SearchResult search(double loss_goal, double& found) const {
    const Duration full_length = std::chrono::seconds(5);
    RateSearch rates({.loss_goal = loss_goal,
                      .top_per_second = line_per_second,
                      .full_length = full_length,
                      .fewest_frames = 50});
    for (std::size_t index = 0; const auto trial = rates.next(); ++index) {
      const double seconds = in_seconds(trial->duration);
      const double rate =
          std::min(trial->per_second, sender_per_second) * (index == interrupted_trial ? 0.95 : 1);
      const double lost = std::max(((rate - per_second) * seconds) - buffer_frames, 0.0);
      rates.record({.offered_per_second = trial->per_second,
                    .sent_per_second = rate,
                    .seconds = seconds,
                    .is_full_length = trial->duration == full_length,
                    .sent = static_cast<std::uint64_t>(rate * seconds),
                    .lost = static_cast<std::uint64_t>(std::ceil(lost))});
    }
    SearchResult result = rates.result();
    const auto confirmation = rates.confirmation();
    found = confirmation ? result.trials[*confirmation].offered_per_second : 0;
    return result;
  }
};

RC_GTEST_PROP(RateSearch, FindsAShapersRateInFewTrials, (bool allows_loss)) {
  const auto from = [](int least, int end) {
    return *rc::gen::resize(100, rc::gen::inRange(least, end));
  };
  const double rate = std::pow(10, from(350, 700) / 100.0);
  const ShapedPath path{.per_second = rate,
                        .buffer_frames = rate * from(0, 50) / 1000,
                        .interrupted_trial = static_cast<std::size_t>(from(1, 20))};
  const double goal = allows_loss ? 0.005 : 0;
  double found = 0;
  const SearchResult result = path.search(goal, found);
  const double truth = (rate + (path.buffer_frames / 5)) / (1 - goal);
  RC_ASSERT(result.limit == SearchLimit::network);
  RC_ASSERT(result.trials.size() <= 15U);
  RC_ASSERT(found <= truth * 1.0001 && found >= truth * (1 - RateSearch::width));
}

TEST(RateSearch, NeverPassesATrialThatTheSenderUnderfilled) {
  double found = 0;
  const SearchResult result = ShapedPath{.sender_per_second = 1e6}.search(0, found);
  EXPECT_EQ(result.outcome_of(result.trials.at(0)), TrialOutcome::underfilled);
  EXPECT_EQ(result.trials.at(1).offered_per_second, line_per_second);
  EXPECT_EQ(result.limit, SearchLimit::sender);
  EXPECT_TRUE(result.is_lower_bound());
  EXPECT_NEAR(found, 0.985e6, 0.015e6);
}

TEST(RateSearch, ConfirmsACleanLineInTwoTrials) {
  double found = 0;
  const SearchResult result = ShapedPath{}.search(0, found);
  EXPECT_EQ(found, line_per_second);
  EXPECT_EQ(result.trials.size(), 2U);
  EXPECT_FALSE(result.is_lower_bound());
}

}  // namespace
}  // namespace perftest
