#include "result/bandwidth.h"

#include <gtest/gtest.h>

#include <random>

#include "stats/rate_meter.h"

namespace perftest {
namespace {

using namespace std::chrono_literals;

constexpr TickRate nanoseconds;

Ticks at(Duration time) { return nanoseconds.ticks(time); }

// A sender that keeps `depth` messages in flight.
class Stream {
 public:
  explicit Stream(std::optional<Timing> timing = {}, std::uint64_t depth = 0)
      : meter_(nanoseconds, timing), depth_(depth) {
    meter_.begin({});
    meter_.may_open({}, 0);
  }

  Stream& flow(Duration time, Duration step, std::uint64_t messages_each_step) {
    for (const Duration end = now_ + time; now_ < end;) {
      now_ += step;
      completed_ += messages_each_step;
      const Mark mark{.time = at(now_), .messages = completed_};
      meter_.observe(mark);
      meter_.may_open(mark, completed_ + depth_);
    }
    return *this;
  }

  [[nodiscard]] MeasuredSpan span() const { return meter_.span({}).value(); }

 private:
  RateMeter meter_;
  std::uint64_t depth_;
  Duration now_{};
  std::uint64_t completed_ = 0;
};

TEST(RateMeter, ACountedRunIsFromFirstPostToLastCompletion) {
  const MeasuredSpan span = Stream().flow(10ms, 10us, 10).flow(5ms, 10us, 0).span();
  EXPECT_EQ(span.messages, 10'000U);
  EXPECT_NEAR(span.per_second(), 1e6, 1);
}

TEST(RateMeter, ThePeakIsASustainedBurst) {
  const MeasuredSpan span =
      Stream().flow(9ms, 10us, 10).flow(3ms, 10us, 30).flow(9ms, 10us, 10).span();
  EXPECT_NEAR(span.peak_per_second, 3e6, 1e3);
}

TEST(RateMeter, ThePeakIsNotOneFastPoll) {
  const MeasuredSpan span =
      Stream().flow(9ms, 10us, 10).flow(10us, 10us, 100).flow(9ms, 10us, 10).span();
  EXPECT_GT(span.peak_per_second, span.per_second());
  EXPECT_LT(span.peak_per_second, 1.1e6);
}

TEST(RateMeter, ThePeakLeavesOutWhatWasAlreadyInFlight) {
  // After a stall, a whole queue completes at once. It was posted before, so it is no burst.
  const MeasuredSpan span = Stream({}, 5000)
                                .flow(9ms, 10us, 10)
                                .flow(5ms, 10us, 0)
                                .flow(10us, 10us, 5000)
                                .flow(9ms, 10us, 10)
                                .span();
  EXPECT_LT(span.peak_per_second, 1.01e6);
  EXPECT_GE(span.peak_per_second, span.per_second());
}

TEST(RateMeter, MarginsAreLeftOut) {
  const MeasuredSpan span = Stream(Timing{.duration = 4s, .margin = 1s})
                                .flow(1s, 1ms, 50)
                                .flow(2s, 1ms, 10)
                                .flow(1s, 1ms, 70)
                                .span();
  EXPECT_EQ(span.messages, 20'000U);
  EXPECT_NEAR(span.seconds, 2, 1e-6);
  EXPECT_NEAR(span.peak_per_second, 10'000, 1);
}

TEST(RateMeter, AStallAtTheEndOfATimedWindowCounts) {
  const MeasuredSpan span =
      Stream(Timing{.duration = 2s}).flow(1s, 1ms, 10).flow(1s, 1ms, 0).span();
  EXPECT_NEAR(span.per_second(), 5000, 1);
}

TEST(RateMeter, APacedWindowHoldsWholeBursts) {
  const TickRate rate{1000};
  for (const std::uint64_t between : {223U, 4500U}) {
    RateMeter meter(rate, Timing{.duration = 4s, .margin = 1s});
    meter.keep_to_bursts(static_cast<double>(between));
    meter.begin({});
    std::uint64_t now = 0;
    for (int period = 0; period < 3; ++period, meter.roll()) {
      for (bool is_over = false; !is_over; ++now) {
        // Those that were due before now.
        const Mark mark{.time = {now}, .messages = (now + between - 1) / between};
        meter.observe(mark);
        meter.may_open(mark, mark.messages);
        is_over = meter.is_over(mark.time);
      }
      EXPECT_DOUBLE_EQ(meter.span({}).value().per_second(), 1000 / static_cast<double>(between));
    }
  }
}

TEST(RateMeter, AStopWithinTheMarginReportsWhatThereIs) {
  EXPECT_EQ(Stream(Timing{.duration = 40s, .margin = 10s}).flow(1s, 1ms, 10).span().messages,
            10'000U);
}

TEST(RateMeter, SixtyHoursAtFiveHundredMillionASecondOverflowNothing) {
  const MeasuredSpan span = Stream(Timing{.duration = 60h}).flow(60h, 10s, 5'000'000'000).span();
  EXPECT_EQ(span.messages, 108'000'000'000'000U);
  EXPECT_NEAR(span.per_second(), 5e8, 1);
  EXPECT_NEAR(span.peak_per_second, 5e8, 1);
}

TEST(PeakFinder, FindsWhatASearchOfAllWindowsFinds) {
  std::mt19937 random(1);  // NOLINT(*-msc51-cpp,*-random-generator-seed): repeatable on purpose
  for (int trial = 0; trial < 50; ++trial) {
    PeakFinder finder(Ticks{1000});
    std::vector<Mark> starts;
    double best = 0;
    for (Mark end; starts.size() < 200;) {
      end = {.time = end.time + Ticks{125 + (random() % 500)},
             .messages = end.messages + (random() % 100)};
      finder.end(end);
      for (const Mark& start : starts)
        if (end.time - start.time >= Ticks{1000} && end.messages > start.messages)
          best = std::max(best, static_cast<double>(end.messages - start.messages) /
                                    static_cast<double>((end.time - start.time).count));
      finder.start(
          starts.emplace_back(Mark{.time = end.time, .messages = end.messages + (random() % 50)}));
    }
    EXPECT_DOUBLE_EQ(finder.messages_per_tick(), best);
  }
}

Count count(std::uint64_t messages, double seconds, double opened_at = 0) {
  MeasuredSpan span{.messages = messages, .opened_at = opened_at, .seconds = seconds};
  span.peak_per_second = span.per_second();
  return {.total = messages, .span = span};
}

TEST(BandwidthMeasurement, TwoDirectionsShareOneWindow) {
  const BandwidthRules rules{.bidirectional = true};
  const auto rate = [&](const Count& out, const Count& in) {
    return measure_bandwidth(rules, {.sent = out}, {.sent = in}).value().messages_per_second;
  };
  EXPECT_EQ(rate(count(1000, 1), count(1000, 1)), 2000);
  EXPECT_EQ(rate(count(1000, 1), count(1000, 2)), 1000);     // perftest would say 1500
  EXPECT_EQ(rate(count(1000, 1), count(1000, 1, 1)), 1000);  // and here 2000
}

TEST(BandwidthMeasurement, TwoDirectionsCountOnlyThisSidesMessages) {
  const Measurement row =
      measure_bandwidth({.bidirectional = true}, {.sent = count(1000, 1)}, {.sent = count(1000, 1)})
          .value();
  EXPECT_EQ(row.messages, 1000U);
  EXPECT_TRUE(row.both_directions);
}

TEST(BandwidthMeasurement, ASenderReportsWhatArrived) {
  const Measurement row =
      measure_bandwidth({.reliable = false}, {.sent = count(1000, 1)}, {.received = count(750, 1)})
          .value();
  EXPECT_EQ(row.messages, 1000U);
  EXPECT_EQ(row.lost, 250U);
  EXPECT_EQ(row.messages_per_second, 750);
}

TEST(BandwidthMeasurement, ATimedRowCountsTheMessagesOfItsRate) {
  const Measurement row = measure_bandwidth({.timed = true, .reliable = false},
                                            {.sent = count(1000, 2)}, {.received = count(750, 2)})
                              .value();
  EXPECT_EQ(row.messages, 750U);
  EXPECT_EQ(row.messages_per_second, 375);
}

TEST(BandwidthMeasurement, ASenderThatFillsABufferIsNoFasterThanItsReceiver) {
  const auto rate = [](const BandwidthRules& rules, double receivers_seconds) {
    return measure_bandwidth(rules, {.sent = count(1000, 1)},
                             {.received = count(1000, receivers_seconds)})
        .value()
        .messages_per_second;
  };
  EXPECT_EQ(rate({.buffering = Buffering::at_sender}, 4), 250);
  EXPECT_EQ(rate({.buffering = Buffering::at_sender}, 0.5), 1000);
  EXPECT_EQ(rate({}, 4), 1000);
}

TEST(BandwidthMeasurement, APacedSenderIsNoFasterEitherButForOneBurst) {
  const auto rate = [](bool timed, std::uint64_t burst, std::uint64_t received, double seconds) {
    Count sent = count(1000, 1);
    sent.paced_burst = burst;
    Count arrived = count(received, seconds);
    arrived.total = 1000;
    return measure_bandwidth({.timed = timed, .paced = true, .buffering = Buffering::at_sender},
                             {.sent = sent}, {.received = arrived})
        .value()
        .messages_per_second;
  };
  EXPECT_EQ(rate(false, 100, 1000, 4), 250);
  EXPECT_EQ(rate(false, 100, 800, 0.9), 1000);
  EXPECT_EQ(rate(true, 100, 900, 1), 1000);
  EXPECT_EQ(rate(true, 100, 800, 1), 800);
  EXPECT_EQ(rate(true, 0, 900, 1), 900);
}

TEST(BandwidthMeasurement, AReceiverWithBunchedCompletionsTakesTheSendersFigure) {
  const SideCounts sender{.sent = count(1000, 1)};
  for (const bool timed : {false, true}) {
    for (Count arrived : {count(600, 0.1), count(600, 1)}) {
      arrived.total = 1000;
      const BandwidthRules rules{.timed = timed, .buffering = Buffering::at_receiver};
      const SideCounts receiver{.received = arrived};
      EXPECT_EQ(measure_bandwidth(rules, sender, receiver).value().messages_per_second, 1000);
      EXPECT_EQ(measure_bandwidth(rules, receiver, sender).value().messages_per_second, 1000);
    }
  }
}

TEST(BandwidthMeasurement, LossIsUnknownWithNoReceiver) {
  EXPECT_EQ(measure_bandwidth({.reliable = false}, {.sent = count(1000, 1)}, {}).value().lost,
            std::nullopt);
  EXPECT_EQ(measure_bandwidth({}, {.sent = count(1000, 1)}, {}).value().lost, 0U);
}

TEST(BandwidthMeasurement, AReceiverWithNoWindowTakesTheSendersFigureOrNone) {
  const SideCounts receiver{.received = Count{.total = 1000}};
  EXPECT_EQ(measure_bandwidth({}, receiver, {.sent = count(1000, 2)}).value().messages_per_second,
            500);
  EXPECT_EQ(measure_bandwidth({}, receiver, {}).value().messages_per_second, std::nullopt);
}

}  // namespace
}  // namespace perftest
