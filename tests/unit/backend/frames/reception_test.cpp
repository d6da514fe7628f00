#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <random>
#include <utility>
#include <vector>

#include "backend/frames/rx_state.h"
#include "stats/flow_histograms.h"
#include "unit/support.h"

namespace perftest {
namespace {

using Entry = RxState::Entry;

ClassifiedFrame tagged(const FlowSchedule& flow_schedule, std::uint64_t sequence,
                       std::uint64_t end) {
  Tag tag{.sequence = sequence,
          .flows = static_cast<std::uint16_t>(flow_schedule.flows),
          .burst = static_cast<std::uint16_t>(flow_schedule.burst_at(sequence))};
  if (end - sequence <= Tag::closing_frames)
    tag.frames_left = static_cast<std::uint8_t>(end - sequence - 1);
  return {.frame_class = FrameClass::ours, .flow = flow_schedule.flow_of(sequence), .tag = tag};
}

RxConfig counting(std::uint32_t flows) {
  return {
      .flow_schedule = {.flows = flows}, .has_ports = true, .frames = 1000, .stops_at_count = true};
}

RC_GTEST_PROP(RxState, AccountsForEveryFrameOfEveryFlow, (unsigned seed)) {
  std::mt19937 dice(seed);
  const std::uint64_t frames = 100 + (dice() % 400);
  const auto flows = static_cast<std::uint32_t>(1 + (dice() % 7));
  const FlowSchedule flow_schedule =
      FlowSchedule{.flows = flows, .burst = static_cast<std::uint32_t>(1 + (dice() % 9))}
          .evened_for(frames);

  std::vector<FlowCount> truth(flows, {.lost = 0, .reordered = 0, .duplicated = 0});
  std::vector<std::uint64_t> wire;
  for (std::uint64_t frame = 0; frame < frames; ++frame) {
    const std::uint64_t copies = frame + 1 == frames ? 1 : dice() % 3;
    wire.insert(wire.end(), copies, frame);
    FlowCount& flow = truth[flow_schedule.flow_of(frame)];
    ++(copies == 0 ? *flow.lost : flow.messages);
    if (copies == 2) ++*flow.duplicated;
  }
  std::ranges::shuffle(wire, dice);

  RxState rx_state(counting(flows));
  std::vector<std::uint64_t> highest(flows);
  for (const std::uint64_t frame : wire) {
    const ClassifiedFrame seen = tagged(flow_schedule, frame, frames);
    if (rx_state.admit(seen, 64) == Entry::counted && frame < highest[seen.flow])
      ++*truth[seen.flow].reordered;
    highest[seen.flow] = std::max(highest[seen.flow], frame);
  }
  const auto counts = rx_state.flows();
  for (std::uint32_t flow = 0; flow < flows; ++flow) {
    RC_ASSERT(counts[flow].messages == truth[flow].messages);
    RC_ASSERT(*counts[flow].lost == *truth[flow].lost);
    RC_ASSERT(*counts[flow].reordered == *truth[flow].reordered);
    RC_ASSERT(*counts[flow].duplicated == *truth[flow].duplicated);
  }
  RC_ASSERT(rx_state.delivered() + *rx_state.lost() == frames);
}

TEST(RxState, KnowsOfALostLastFrame) {
  RxState rx_state(counting(1));
  for (std::uint64_t frame = 0; frame < 19; ++frame)
    EXPECT_EQ(rx_state.admit(tagged({}, frame, 20), 64), Entry::counted);
  EXPECT_FALSE(rx_state.is_complete());
  EXPECT_EQ(rx_state.lost(), 1);
}

TEST(RxState, ThatJoinsLateOrLeavesEarlyLosesNothing) {
  RxState rx_state({.stops_at_count = true, .may_join_late = true});
  for (const std::uint64_t frame : {5000U, 5001U, 5003U})
    EXPECT_EQ(rx_state.admit(tagged({}, frame, 9000), 64), Entry::counted);
  rx_state.stop_here();
  EXPECT_EQ(rx_state.admit(tagged({}, 5004, 5005), 64), Entry::refused);
  EXPECT_EQ(rx_state.admit(tagged({}, 5002, 9000), 64), Entry::counted);
  EXPECT_TRUE(rx_state.is_complete());
  EXPECT_EQ(rx_state.lost(), 0);
}

TEST(RxState, InAnEndlessRunTellsALaggingFlowFromALossyOne) {
  const FlowSchedule flow_schedule{.flows = 2};
  RxState rx_state({.flow_schedule = flow_schedule, .has_ports = true, .is_endless = true});
  for (const std::uint64_t frame : {0U, 1U, 2U, 4U, 6U})
    EXPECT_EQ(rx_state.admit(tagged(flow_schedule, frame, 9000), 64), Entry::counted);
  EXPECT_EQ(rx_state.lost(), 0);
  EXPECT_EQ(rx_state.admit(tagged(flow_schedule, 5, 9000), 64), Entry::counted);
  EXPECT_EQ(rx_state.lost(), 1);
  EXPECT_EQ(rx_state.flows()[1].lost, 1);
}

TEST(RxState, InAnEndlessRunLosesClosingFramesOnlyAfterWaitingForThem) {
  const FlowSchedule flow_schedule{.flows = 2};
  RxState rx_state({.flow_schedule = flow_schedule, .has_ports = true, .is_endless = true});
  for (std::uint64_t frame = 0; frame < 15; ++frame)
    EXPECT_EQ(rx_state.admit(tagged(flow_schedule, frame, 20), 64), Entry::counted);
  EXPECT_TRUE(rx_state.knows_end());
  EXPECT_EQ(rx_state.lost(), 0);
  rx_state.stop_waiting();
  EXPECT_EQ(rx_state.lost(), 5);
}

TEST(RxState, WithoutTagsKnowsLossOnlyByItsOwnCount) {
  RxConfig typed = counting(2);
  typed.count_is_given = true;
  RxState rx_state(typed);
  for (int frame = 0; frame < 500; ++frame)
    EXPECT_EQ(rx_state.admit({.frame_class = FrameClass::ours}, 64), Entry::counted);
  EXPECT_EQ(rx_state.lost(), std::nullopt);
  rx_state.give_up();
  EXPECT_EQ(rx_state.lost(), 500);
  EXPECT_EQ(rx_state.flows()[1].lost, std::nullopt);
}

TEST(FlowHistograms, GrowCoarserToFitAndSayHowCoarse) {
  for (const std::uint32_t flows : {2U, 1024U, 65535U}) {
    FlowHistograms histograms(flows);
    for (std::uint64_t value = 10'000; value <= 20'000; ++value)
      histograms.record(flows - 1, value);
    EXPECT_FALSE(histograms.distribution(0));
    const Distribution gaps = histograms.distribution(flows - 1).value();
    EXPECT_EQ(gaps.max(), 20'000);
    EXPECT_NEAR(gaps.at({500'000}), 15'000, 15'000 * gaps.precision().relative_error());
    EXPECT_LE(gaps.precision().relative_error(), flows <= 1024 ? 0.002 : 0.125);
  }
}

TEST(Flows, AreRankedDeadThenLossyThenSlow) {
  std::vector<FlowResult> flows;
  flows.reserve(1000);
  for (std::uint32_t flow = 0; flow < 1000; ++flow)
    flows.push_back({.flow = flow,
                     .count = {.messages = 10, .lost = 0},
                     .delivered = 10,
                     .is_slow = flow == 7});
  flows[100].count.lost.reset();
  flows[200] = {.flow = 200, .count = {.lost = 0}};
  flows[500].count.lost = 1;
  flows[900] = {.flow = 900, .count = {.messages = 10, .lost = 10}};
  rank(flows);
  const auto named = [&](std::size_t place) {
    return std::pair(flows[place].flow, flows[place].health);
  };
  EXPECT_EQ(named(0), std::pair(900U, Health::dead));
  EXPECT_EQ(named(1), std::pair(500U, Health::lossy));
  EXPECT_EQ(named(2), std::pair(200U, Health::untested));
  EXPECT_EQ(named(3), std::pair(7U, Health::slow));
  EXPECT_EQ(named(4), std::pair(100U, Health::unconfirmed));
  EXPECT_EQ(flows[5].health, Health::good);
}

}  // namespace

}  // namespace perftest
