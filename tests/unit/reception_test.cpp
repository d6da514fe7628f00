#include "ethernet/reception.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <random>
#include <utility>
#include <vector>

#include "measure/flow_histograms.h"
#include "unit/support.h"

namespace perftest {
namespace {

using Entry = Reception::Entry;

Inspection tagged(const Rotation& rotation, std::uint64_t sequence, std::uint64_t end) {
  Tag tag{.sequence = sequence,
          .flows = static_cast<std::uint16_t>(rotation.flows),
          .burst = static_cast<std::uint16_t>(rotation.burst_at(sequence))};
  if (end - sequence <= Tag::closing_frames)
    tag.frames_left = static_cast<std::uint8_t>(end - sequence - 1);
  return {.fit = Fit::ours, .flow = rotation.flow_of(sequence), .tag = tag};
}

Forecast counting(std::uint32_t flows) {
  return {.rotation = {.flows = flows}, .has_ports = true, .frames = 1000, .stops_at_count = true};
}

RC_GTEST_PROP(Reception, AccountsForEveryFrameOfEveryFlow, (unsigned seed)) {
  std::mt19937 dice(seed);
  const std::uint64_t frames = 100 + (dice() % 400);
  const auto flows = static_cast<std::uint32_t>(1 + (dice() % 7));
  const Rotation rotation =
      Rotation{.flows = flows, .burst = static_cast<std::uint32_t>(1 + (dice() % 9))}.evened_for(
          frames);

  std::vector<FlowCount> truth(flows, {.lost = 0, .reordered = 0, .duplicated = 0});
  std::vector<std::uint64_t> wire;
  for (std::uint64_t frame = 0; frame < frames; ++frame) {
    const std::uint64_t copies = frame + 1 == frames ? 1 : dice() % 3;
    wire.insert(wire.end(), copies, frame);
    FlowCount& flow = truth[rotation.flow_of(frame)];
    ++(copies == 0 ? *flow.lost : flow.messages);
    if (copies == 2) ++*flow.duplicated;
  }
  std::ranges::shuffle(wire, dice);

  Reception reception(counting(flows));
  std::vector<std::uint64_t> highest(flows);
  for (const std::uint64_t frame : wire) {
    const Inspection seen = tagged(rotation, frame, frames);
    if (reception.admit(seen, 64) == Entry::counted && frame < highest[seen.flow])
      ++*truth[seen.flow].reordered;
    highest[seen.flow] = std::max(highest[seen.flow], frame);
  }
  const auto counts = reception.flows();
  for (std::uint32_t flow = 0; flow < flows; ++flow) {
    RC_ASSERT(counts[flow].messages == truth[flow].messages);
    RC_ASSERT(*counts[flow].lost == *truth[flow].lost);
    RC_ASSERT(*counts[flow].reordered == *truth[flow].reordered);
    RC_ASSERT(*counts[flow].duplicated == *truth[flow].duplicated);
  }
  RC_ASSERT(reception.delivered() + *reception.lost() == frames);
}

TEST(Reception, KnowsOfALostLastFrame) {
  Reception reception(counting(1));
  for (std::uint64_t frame = 0; frame < 19; ++frame)
    EXPECT_EQ(reception.admit(tagged({}, frame, 20), 64), Entry::counted);
  EXPECT_FALSE(reception.is_complete());
  EXPECT_EQ(reception.lost(), 1);
}

TEST(Reception, ThatJoinsLateOrLeavesEarlyLosesNothing) {
  Reception reception({.stops_at_count = true, .may_join_late = true});
  for (const std::uint64_t frame : {5000U, 5001U, 5003U})
    EXPECT_EQ(reception.admit(tagged({}, frame, 9000), 64), Entry::counted);
  reception.stop_here();
  EXPECT_EQ(reception.admit(tagged({}, 5004, 5005), 64), Entry::refused);
  EXPECT_EQ(reception.admit(tagged({}, 5002, 9000), 64), Entry::counted);
  EXPECT_TRUE(reception.is_complete());
  EXPECT_EQ(reception.lost(), 0);
}

TEST(Reception, InAnEndlessRunTellsALaggingFlowFromALossyOne) {
  const Rotation rotation{.flows = 2};
  Reception reception({.rotation = rotation, .has_ports = true, .is_endless = true});
  for (const std::uint64_t frame : {0U, 1U, 2U, 4U, 6U})
    EXPECT_EQ(reception.admit(tagged(rotation, frame, 9000), 64), Entry::counted);
  EXPECT_EQ(reception.lost(), 0);
  EXPECT_EQ(reception.admit(tagged(rotation, 5, 9000), 64), Entry::counted);
  EXPECT_EQ(reception.lost(), 1);
  EXPECT_EQ(reception.flows()[1].lost, 1);
}

TEST(Reception, InAnEndlessRunLosesClosingFramesOnlyAfterWaitingForThem) {
  const Rotation rotation{.flows = 2};
  Reception reception({.rotation = rotation, .has_ports = true, .is_endless = true});
  for (std::uint64_t frame = 0; frame < 15; ++frame)
    EXPECT_EQ(reception.admit(tagged(rotation, frame, 20), 64), Entry::counted);
  EXPECT_TRUE(reception.knows_end());
  EXPECT_EQ(reception.lost(), 0);
  reception.stop_waiting();
  EXPECT_EQ(reception.lost(), 5);
}

TEST(Reception, WithoutTagsKnowsLossOnlyByItsOwnCount) {
  Forecast typed = counting(2);
  typed.count_is_typed = true;
  Reception reception(typed);
  for (int frame = 0; frame < 500; ++frame)
    EXPECT_EQ(reception.admit({.fit = Fit::ours}, 64), Entry::counted);
  EXPECT_EQ(reception.lost(), std::nullopt);
  reception.give_up();
  EXPECT_EQ(reception.lost(), 500);
  EXPECT_EQ(reception.flows()[1].lost, std::nullopt);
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
