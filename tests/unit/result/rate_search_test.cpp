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
  double pause_seconds = 0;  // In every trial, the sender is off its CPU for this long at a time.
  std::vector<TrialResult> earlier;

  [[nodiscard]] SearchResult search(double loss_goal, double& found) {
    const Duration full_length = std::chrono::seconds(5);
    RateSearch rates({.loss_goal = loss_goal,
                      .top_per_second = line_per_second,
                      .full_length = full_length,
                      .fewest_frames = 50},
                     earlier);
    for (std::size_t index = 0; const auto trial = rates.next(); ++index) {
      const double seconds = in_seconds(trial->duration);
      const double rate =
          std::min(trial->per_second, sender_per_second) * (index == interrupted_trial ? 0.95 : 1);
      const bool skips = pause_seconds > 0 && !trial->catches_up;
      const double burst = trial->catches_up ? rate * pause_seconds : 0;
      const double lost =
          std::max(std::max((rate - per_second) * seconds, burst) - buffer_frames, 0.0);
      rates.record({.offered_per_second = trial->per_second,
                    .sent_per_second = skips ? 0.98 * rate : rate,
                    .seconds = seconds,
                    .is_full_length = trial->duration == full_length,
                    .sent = static_cast<std::uint64_t>(rate * seconds),
                    .lost = static_cast<std::uint64_t>(std::ceil(lost)),
                    .catches_up = trial->catches_up});
    }
    earlier = rates.trials();
    const auto confirmation = rates.confirmation();
    found = confirmation ? earlier[*confirmation].offered_per_second : 0;
    return rates.result();
  }
};

RC_GTEST_PROP(RateSearch, FindsAShapersRateInFewTrials,
              (bool allows_loss, bool follows_lower_goal)) {
  const auto from = [](int least, int end) {
    return *rc::gen::resize(100, rc::gen::inRange(least, end));
  };
  const double rate = std::pow(10, from(350, 700) / 100.0);
  ShapedPath path{.per_second = rate,
                  .buffer_frames = rate * from(0, 50) / 1000,
                  .interrupted_trial = static_cast<std::size_t>(from(1, 20))};
  const double goal = allows_loss ? 0.005 : 0;
  double found = 0;
  if (follows_lower_goal) static_cast<void>(path.search(0, found));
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

RC_GTEST_PROP(RateSearch, FindsTheRateWithASenderThatIsAlwaysInterrupted, ()) {
  const double buffer = *rc::gen::resize(100, rc::gen::inRange(45, 3000));
  double found = 0;
  const SearchResult result =
      ShapedPath{.per_second = 1e4, .buffer_frames = buffer, .pause_seconds = 0.004}.search(0,
                                                                                            found);
  const double truth = 1e4 + (buffer / 5);
  RC_ASSERT(result.limit == SearchLimit::network);
  RC_ASSERT(found <= truth && found >= truth * (1 - result.width.value()) && result.width <= 0.03);
}

TEST(RateSearch, DoesNotBlameTheNetworkForTheSendersBursts) {
  double found = 0;
  const SearchResult result =
      ShapedPath{.per_second = 1e4, .buffer_frames = 35, .pause_seconds = 0.004}.search(0, found);
  EXPECT_EQ(result.limit, SearchLimit::sender);
  EXPECT_LT(found, 1e4);
}

TEST(RateSearch, NamesThePathIfOnlyTheLastStepIsInDoubt) {
  double found = 0;
  const SearchResult result =
      ShapedPath{.per_second = 1e4, .buffer_frames = 39.5, .pause_seconds = 0.004}.search(0, found);
  EXPECT_EQ(result.limit, SearchLimit::network);
  EXPECT_GE(found, 1e4 * (1 - result.width.value()));
  EXPECT_GT(result.width, RateSearch::width);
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
