#include "stats/histogram.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace perftest {
namespace {

using Values = std::vector<std::uint64_t>;

// Of every magnitude up to 2^48, which is a day of ticks.
Values arbitrary_values() {
  const auto value =
      rc::gen::mapcat(rc::gen::resize(100, rc::gen::inRange(1U, 49U)), [](unsigned bits) {
        return rc::gen::resize(100, rc::gen::inRange(std::uint64_t{0}, std::uint64_t{1} << bits));
      });
  return *rc::gen::nonEmpty(rc::gen::scale(20, rc::gen::container<Values>(value)));
}

Histogram histogram_of(const Values& values) {
  Histogram histogram;
  for (const std::uint64_t value : values) histogram.record(value);
  return histogram;
}

void assert_describes(const Histogram& histogram, Values values) {
  std::ranges::sort(values);
  const auto count = static_cast<long double>(values.size());
  const long double mean = std::accumulate(values.begin(), values.end(), 0.0L) / count;
  long double squares = 0;
  for (const std::uint64_t value : values) squares += std::pow(value - mean, 2);
  const long double deviation = std::sqrt(squares / count);

  RC_ASSERT(histogram.count() == values.size());
  RC_ASSERT(histogram.min() == values.front());
  RC_ASSERT(histogram.max() == values.back());
  RC_ASSERT(std::abs(histogram.mean() - mean) <= 1e-12 * mean);
  RC_ASSERT(std::abs(histogram.deviation() - deviation) <= 1e-9 * deviation);
  for (const std::uint32_t share : {1U, 250'000U, 500'000U, 900'000U, 990'000U, 999'000U}) {
    const std::size_t rank = ((values.size() * share) + 999'999) / 1'000'000;
    const auto exact = static_cast<double>(values[rank - 1]);
    RC_ASSERT(std::abs(histogram.distribution().at({share}) - exact) <= 0.001 * exact);
  }
}

RC_GTEST_PROP(Histogram, AgreesWithExactStatistics, ()) {
  const Values values = arbitrary_values();
  assert_describes(histogram_of(values), values);
}

RC_GTEST_PROP(Histogram, MergesAsIfItHadSeenBoth, ()) {
  Values values = arbitrary_values();
  const Values others = arbitrary_values();
  Histogram merged = histogram_of(values);
  merged.merge(histogram_of(others));
  merged.merge(Histogram());
  values.insert(values.end(), others.begin(), others.end());
  assert_describes(merged, values);
}

RC_GTEST_PROP(Histogram, PutsAnyValueInANarrowBucket, (std::uint64_t value)) {
  const auto buckets = histogram_of({value}).distribution().buckets();
  RC_ASSERT(buckets.size() == 1U);
  RC_ASSERT(buckets[0].lowest <= value);
  RC_ASSERT(value <= buckets[0].highest);
  RC_ASSERT(buckets[0].highest - buckets[0].lowest <= value / 512);
}

TEST(Histogram, KeepsASmallSpreadAroundAHugeMean) {
  constexpr std::uint64_t huge = std::uint64_t{1} << 55U;
  EXPECT_DOUBLE_EQ(histogram_of({huge - 1, huge + 1}).deviation(), 1);
}

TEST(Histogram, RanksAreExact) {
  Values values(1000);
  std::iota(values.begin(), values.end(), 1);
  const Distribution histogram = histogram_of(values).distribution();
  EXPECT_EQ(histogram.at({500'000}), 500);
  EXPECT_EQ(histogram.at({990'000}), 990);
  EXPECT_EQ(histogram.at({999'000}), 999);
}

}  // namespace
}  // namespace perftest
