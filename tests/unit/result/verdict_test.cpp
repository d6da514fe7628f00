#include "result/verdict.h"

#include <gtest/gtest.h>

#include <random>

#include "backend/frames/sequence_tracker.h"
#include "control/listener.h"
#include "run/evidence_log.h"
#include "stats/outage.h"
#include "stats/rate_meter.h"
#include "unit/support.h"

namespace perftest {
namespace {

std::string failure_of(const RowEvidence& row) {
  const auto failure = judge({.rows = {row}}).failure;
  return failure ? failure->what() : "";
}

DeviceShare device(const char* name, double gigabits, double link_gigabits) {
  return {.name = name,
          .threads = 1,
          .messages_per_second = gigabits * 1e9 / 8,
          .seconds = 1,
          .link_bits_per_second = link_gigabits * 1e9};
}

TEST(Verdict, HoldsEachDeviceAgainstItsOwnLink) {
  const auto of = [](DeviceShare a, DeviceShare b) {
    return failure_of({.size_bytes = 1, .devices = {std::move(a), std::move(b)}});
  };
  EXPECT_THAT(of(device("a", 390, 400), device("b", 190, 400)), HasSubstr("b carried under half"));
  EXPECT_EQ(of(device("a", 390, 400), device("b", 200, 400)), "");
  EXPECT_EQ(of(device("a", 390, 400), device("b", 97, 100)), "");
  EXPECT_THAT(of(device("a", 97, 400), device("b", 97, 100)), HasSubstr("a carried under half"));
  // Small messages fill neither link.
  EXPECT_EQ(of(device("a", 5, 400), device("b", 5, 100)), "");
}

TEST(Verdict, AnInterruptionOfAShortRunIsNoSlowDevice) {
  DeviceShare slow = device("b", 40, 400);
  slow.seconds = 0.06;
  EXPECT_NE(failure_of({.size_bytes = 1, .devices = {device("a", 390, 400), slow}}), "");
  slow.descheduled_seconds = 0.05;
  EXPECT_EQ(failure_of({.size_bytes = 1, .devices = {device("a", 390, 400), slow}}), "");
}

TEST(Verdict, OnlyThePathsShareOfTheLossFails) {
  EXPECT_EQ(failure_of({.lost = 5, .dropped_by_receiver = 5}), "");
  EXPECT_EQ(failure_of({.lost = 6, .dropped_by_receiver = 5}), "6 messages were lost");
  EXPECT_TRUE(judge({}).failure);
  EXPECT_FALSE(judge({.needs_rows = false}).failure);
}

TEST(Outage, IsToldFromRandomLoss) {
  EXPECT_TRUE(is_outage(1000, 1000, 8));
  EXPECT_FALSE(is_outage(1000, 1000, 7));
  EXPECT_FALSE(is_outage(10, 1000, 1000));
  EXPECT_TRUE(is_outage(10, 1000, 1400));
}

TEST(SequenceTracker, FindsAFlowThatStopsAmongRandomLoss) {
  std::mt19937_64 random(3);  // NOLINT(bugprone-random-generator-seed)
  for (const double loss : {0.0, 0.5, 0.95}) {
    constexpr std::uint32_t flows = 64;
    constexpr std::uint64_t frames = 200'000;
    SequenceTracker sequences(flows, {1e5});
    for (std::uint64_t frame = 0; frame < frames; ++frame) {
      sequences.set_time({frame});
      const auto flow = static_cast<std::uint32_t>(frame % flows);
      if (!std::bernoulli_distribution(loss)(random) && (flow != 7 || frame < frames / 2))
        sequences.enter(flow, frame);
    }
    for (std::uint32_t flow = 0; flow < flows; ++flow)
      EXPECT_NEAR(sequences.stopped_at(flow, {.flows = flows}).value_or(0), flow == 7 ? 1 : 0, 0.1);
  }
}

TEST(RateMeter, AStallAcrossEitherEdgeNeverMovesTheWindow) {
  constexpr TickRate rate{1e6};
  for (const auto& [from, to, expected] : {std::array{500, 2700, 300}, {2500, 3800, 1500}}) {
    RateMeter meter(rate, Timing{4s, 1s});
    meter.begin({});
    std::uint64_t messages = 0;
    for (int ms = 0; ms <= 4000; ms = ms == from ? to : ms + 1) {
      const Mark mark{rate.ticks(std::chrono::milliseconds(ms)), messages++};
      meter.observe(mark);
      meter.may_open(mark, mark.messages);
    }
    const MeasuredSpan window = meter.span({}).value();
    EXPECT_DOUBLE_EQ(window.seconds, 2);
    EXPECT_NEAR(static_cast<double>(window.messages), expected, 1);
  }
}

TEST(PendingClients, TakesOnlyACallerWithThePassword) {
  const std::string greeting = std::string("6.29") + std::string(12, '\0');
  const Stop stop;
  PendingClients pending(4, "secret");
  std::vector<Channel> clients;
  const auto call = [&](const std::string& bytes) {
    auto [near, far] = Channel::pair();
    near.write(bytes, stop, 1s);
    clients.push_back(std::move(near));
    pending.admit({.channel = std::move(far)});
    return pending.take();
  };
  EXPECT_FALSE(call(greeting));
  EXPECT_FALSE(call("secreT" + greeting));
  EXPECT_EQ(call("secret" + greeting).value().greeting, greeting);
}

TEST(EndlessRun, TheSamplesOfItsUnfinishedPeriodAreJudged) {
  const Plan plan = plan_of("ib_read_lat --run_infinitely --require max<10us");
  const auto period = [](std::uint64_t ticks) {
    Histogram samples;
    samples.record(ticks);
    return Measurement{.messages = 1,
                       .lost = 0,
                       .latency = Latency{.rate = {1e9}, .samples = samples.distribution()}};
  };
  EvidenceLog evidence(plan);
  EXPECT_FALSE(evidence.add_period(period(1'000)).failure);
  evidence.extend_period(period(50'000));
  EXPECT_TRUE(evidence.verdict().failure);
}

}  // namespace
}  // namespace perftest
