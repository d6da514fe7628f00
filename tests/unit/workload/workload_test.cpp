#include <map>
#include <random>
#include <set>

#include "engine/samples.h"
#include "engine/verify/pattern.h"
#include "options/requirement_parser.h"
#include "result/requirements.h"
#include "stats/confidence.h"
#include "stats/histogram.h"
#include "stats/schedule.h"
#include "stats/series.h"
#include "unit/support.h"
#include "workload/address_pattern.h"
#include "workload/thread_plan.h"

namespace perftest {
namespace {

// NOLINTBEGIN(bugprone-random-generator-seed): each simulation is to be the same every time

TEST(Confidence, APercentilesIntervalCoversTheTrueOne) {
  constexpr double mean = 10'000;
  constexpr int trials = 600;
  std::mt19937_64 random(1);
  std::exponential_distribution<double> latency(1 / mean);
  std::map<std::uint32_t, int> covered{{500'000, 0}, {900'000, 0}, {990'000, 0}};
  for (int trial = 0; trial < trials; ++trial) {
    Samples samples(0);
    for (int each = 0; each < 2000; ++each)
      samples.record({static_cast<std::uint64_t>(latency(random))});
    const Distribution gaps = samples.take(LatencyKind::round_trip, {1e9}).value().samples;
    for (auto& [per_million, count] : covered) {
      const double truth = -mean * std::log(1 - (per_million / 1e6));
      const Interval interval = interval_of(gaps, {per_million}).value();
      count += interval.low <= truth && truth <= interval.high ? 1 : 0;
    }
    ASSERT_FALSE(interval_of(gaps, {999'000}));
  }
  for (const auto& [per_million, count] : covered)
    EXPECT_NEAR(count / static_cast<double>(trials), 0.955, 0.025) << per_million;
}

TEST(Confidence, TheIntervalBetweenRunsCoversTheTrueMean) {
  std::mt19937_64 random(2);
  std::normal_distribution<double> figure(100, 7);
  for (const std::size_t runs : {2U, 5U, 50U}) {
    int covered = 0;
    std::vector<double> values(runs);
    for (int trial = 0; trial < 5000; ++trial) {
      std::ranges::generate(values, [&] { return figure(random); });
      const Interval interval = estimate_from(values).interval;
      covered += interval.low <= 100 && 100 <= interval.high ? 1 : 0;
    }
    EXPECT_NEAR(covered / 5000.0, 0.95, 0.012) << runs;
  }
}

TEST(Schedule, PoissonGapsPassKolmogorovAndSmirnov) {
  constexpr double mean = 1e6;
  constexpr double count = 20'000;
  Schedule schedule(mean, true, 3);
  std::vector<double> gaps(static_cast<std::size_t>(count));
  for (double& gap : gaps) {
    const Ticks before = schedule.due();
    schedule.advance();
    gap = static_cast<double>((schedule.due() - before).count);
  }
  std::ranges::sort(gaps);
  double distance = 0;
  double rank = 0;
  for (const double gap : gaps) {
    const double expected = 1 - std::exp(-gap / mean);
    distance = std::max({distance, expected - (rank / count), ((rank + 1) / count) - expected});
    ++rank;
  }
  EXPECT_LT(distance, 1.36 / std::sqrt(count));
}

// NOLINTEND(bugprone-random-generator-seed)

TEST(Schedule, ThreadsTakeTurns) {
  Schedule second_of_four(400, false, 0, 0.25);
  EXPECT_EQ(second_of_four.due().count, 100U);
  second_of_four.advance();
  EXPECT_EQ(second_of_four.due().count, 500U);
}

TEST(Schedule, FixedGapsDoNotDrift) {
  Schedule schedule(2.5, false, 0);
  for (int each = 0; each < 1'000'000; ++each) schedule.advance();
  EXPECT_EQ(schedule.due().count, 2'500'000U);
}

TEST(Series, ShowsFiftyMillisecondsOfSilenceAtTheEndOfAMinute) {
  Series series({1000});
  series.begin_round();
  std::uint64_t messages = 0;
  for (std::uint64_t ms = 1; ms <= 60'000; ++ms) {
    if (ms < 59'000 || ms >= 59'050) messages += 100;
    series.observe({ms}, messages);
  }
  const Dip dip = worst_bin(series.bins()).value();
  EXPECT_NEAR(Series::start_of(dip.bin), 59.02, 0.03);
  EXPECT_EQ(dip.per_second, 0);
  EXPECT_NEAR(dip.median_per_second, 100'000, 1);
  EXPECT_GT(Series::start_of(Series::most_bins), 23 * 3600);
}

TEST(AddressPattern, VisitsEveryPlaceOnceInEitherOrder) {
  for (const std::uint32_t places : {1U, 2U, 3U, 64U, 1000U})
    for (const bool at_random : {false, true}) {
      const AddressPattern pattern{.step = 64, .places = places, .is_random = at_random};
      std::vector<std::uint64_t> offsets(places);
      std::ranges::generate(offsets,
                            [&, number = 0U]() mutable { return pattern.offset_of(number++); });
      if (places > 3) {
        EXPECT_NE(std::ranges::is_sorted(offsets), at_random);
      }
      const std::set different(offsets.begin(), offsets.end());
      EXPECT_EQ(different.size(), places);
      EXPECT_EQ(*different.rbegin(), 64 * (places - 1));
    }
}

TEST(Pattern, AFlipIsFoundAtItsOffsetWhateverTheLength) {
  const Pattern pattern(7, 9);
  for (const std::size_t bytes : {1U, 7U, 8U, 63U, 64U, 65U, 1000U}) {
    std::vector<std::byte> data(bytes);
    pattern.fill(data.data(), bytes);
    EXPECT_EQ(pattern.first_difference(data.data(), bytes), std::nullopt);
    for (std::size_t offset = 0; offset < bytes; ++offset) {
      data[offset] ^= std::byte{1};
      ASSERT_EQ(pattern.first_difference(data.data(), bytes), offset);
      data[offset] ^= std::byte{1};
    }
  }
}

TEST(Pattern, AnotherMessagesContentOrAShiftedOneFails) {
  std::vector<std::byte> data(128);
  Pattern(7, 9).fill(data.data(), data.size());
  EXPECT_TRUE(Pattern(8, 9).first_difference(data.data(), 64));
  EXPECT_TRUE(Pattern(7, 10).first_difference(data.data(), 64));
  EXPECT_TRUE(Pattern(7, 9).first_difference(&data[8], 64));
}

TEST(Threads, SharesAreEvenAndLeaveNothingOut) {
  std::uint32_t next = 0;
  for (std::uint32_t thread = 0; thread < 7; ++thread) {
    const Share share = share_of(30, thread, 7);
    EXPECT_EQ(share.first, next);
    EXPECT_THAT(share.count, testing::AnyOf(4U, 5U));
    next += share.count;
  }
  EXPECT_EQ(next, 30U);
}

TEST(Requirements, AreReadAsPeopleTypeThem) {
  const Requirement tail = parse_requirement(" P99.9 <= 5.5 us");
  EXPECT_EQ(tail.quantile.per_million, 999'000U);
  EXPECT_TRUE(tail.allows(5.4e-6));
  EXPECT_FALSE(tail.allows(5.6e-6));
  EXPECT_DOUBLE_EQ(parse_requirement("bandwidth>1MiB/s").limit, 8 * 1024 * 1024);
  EXPECT_DOUBLE_EQ(parse_requirement("rate>=2Mpps").limit, 2e6);
  EXPECT_TRUE(parse_requirement("lost==0").allows(0));
  EXPECT_FALSE(parse_requirement("lost<1").allows(1));
}

TEST(Requirements, TheBadWordIsPointedAt) {
  for (const auto& [typed, word] : std::map<std::string, std::string>{
           {"bandwith>1Gbit/s", "'bandwith' is no figure, and the nearest is bandwidth"},
           {"bandwidth>1GB/SEC", "'1GB/SEC' is not a number"},
           {"p99<5", "'5' is not a number from 0 up with ns, us"},
           {"p101<5us", "'p101' is no percentile"},
           {"bandwidth>1GB/sec", "'1GB/sec'"},
           {"p99", "has no <"}})
    EXPECT_THAT(refusal([&text = typed] { (void)parse_requirement(text); }),
                testing::AllOf(HasSubstr(word), HasSubstr("an example is")));
}

TEST(Requirements, PercentIsOfTheLineRateInEachDirection) {
  const auto miss = [](const std::string& line) {
    Plan plan = plan_of(line);
    plan.line_bits_per_second = 100e9;
    return miss_of(parse_requirement("bandwidth>=90%"),
                   {.size_bytes = 1250, .messages_per_second = 9.5e6}, plan);
  };
  EXPECT_EQ(miss("ib_write_bw host"), std::nullopt);
  EXPECT_THAT(miss("ib_write_bw -b host").value(), HasSubstr("bandwidth is 47.5%"));
}

TEST(Requirements, AStallBetweenPeriodsCountsAgainstLatency) {
  Histogram samples;
  for (int each = 0; each < 9000; ++each) samples.record(1000);
  Measurement row{.latency = Latency{.rate = {1e9}, .samples = samples.distribution()}};
  const auto miss = [&](const char* limit) {
    return miss_of(parse_requirement(limit), row, plan_of("ib_read_lat host")).value_or("met");
  };
  EXPECT_EQ(miss("max<1ms"), "met");
  // In a closed loop it delays one request.
  row.stalled_seconds = 1;
  EXPECT_THAT(miss("max<1ms"), HasSubstr("max is 1000ms, with a stall of 1.0 s"));
  EXPECT_EQ(miss("max<2s"), "met");
  EXPECT_EQ(miss("p99<1ms"), "met");
  row.latency->kind = LatencyKind::half_round_trip;
  EXPECT_THAT(miss("max<1ms"), HasSubstr("max is 500ms"));
  row.latency->kind = LatencyKind::from_due;
  // On a schedule it delays all that were due, which are a tenth here.
  row.load = Load{1000};
  EXPECT_EQ(miss("p50<1ms"), "met");
  EXPECT_THAT(miss("p99<1ms"), HasSubstr("p99 is 1000ms"));
  EXPECT_THAT(miss("mean<1ms"), HasSubstr("mean is 100.001ms"));
  EXPECT_THAT(miss("stdev<1ms"), HasSubstr("stdev is 300ms"));
}

TEST(Requirements, AFigureThatIsMissingFails) {
  EXPECT_THAT(miss_of(parse_requirement("p99<1s"), {}, plan_of("ib_read_lat host")).value(),
              HasSubstr("cannot be known"));
}

}  // namespace
}  // namespace perftest
