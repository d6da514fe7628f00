#include "measure/flows.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

namespace perftest {
namespace {

constexpr Quantile lower_quartile{250'000};
constexpr Quantile middle{500'000};

template <class Number>
Number part_way_up(std::vector<Number> values, int parts) {
  if (values.empty()) return 0;
  const auto chosen = values.begin() + ((std::ssize(values) - 1) / parts);
  std::ranges::nth_element(values, chosen);
  return *chosen;
}

// What the other flows make one expect.
struct Norm {
  double gap;
  std::uint64_t delivered;
};

Health health_of(const FlowResult& result, Norm norm) {
  const auto& lost = result.count.lost;
  // Where loss is unknown, silence beside busy neighbours is the only sign.
  if (result.delivered == 0 && (lost ? *lost > 0 : norm.delivered > 1)) return Health::dead;
  if (lost.value_or(0) > 0) return Health::lossy;
  const auto& gaps = result.gaps;
  return gaps && gaps->count() >= fewest_samples_for_speed &&
                 gaps->at(lower_quartile) > 2 * norm.gap
             ? Health::slow
             : Health::good;
}

}  // namespace

void rank(std::vector<FlowResult>& flows, Speed speed) {
  std::vector<double> medians;
  std::vector<std::uint64_t> deliveries;
  for (const FlowResult& result : flows) {
    if (result.gaps) medians.push_back(result.gaps->at(middle));
    if (result.delivered > 0) deliveries.push_back(result.delivered);
  }
  // With two paths, half of the flows may be on the slow one.
  const Norm norm{.gap = speed == Speed::judged ? part_way_up(medians, 4) : HUGE_VAL,
                  .delivered = part_way_up(deliveries, 2)};

  using Badness = std::tuple<Health, std::uint64_t, double, std::uint64_t>;
  std::vector<std::pair<Badness, FlowResult*>> order;
  for (FlowResult& result : flows) {
    result.health = health_of(result, norm);
    const FlowCount& count = result.count;
    order.emplace_back(
        Badness(result.health, count.lost.value_or(0), result.gaps ? result.gaps->at(middle) : 0,
                count.reordered.value_or(0) + count.duplicated.value_or(0)),
        &result);
  }
  std::ranges::stable_sort(order, [](const auto& a, const auto& b) { return a.first > b.first; });

  std::vector<FlowResult> ranked;
  ranked.reserve(flows.size());
  for (const auto& [badness, result] : order) ranked.push_back(std::move(*result));
  flows = std::move(ranked);
}

Strays operator+(const Strays& a, const Strays& b) {
  const auto sum = [&](std::optional<std::uint64_t> Strays::* count) {
    return a.*count ? *(a.*count) + (b.*count).value_or(0) : b.*count;
  };
  return {.foreign = a.foreign + b.foreign,
          .too_short = a.too_short + b.too_short,
          .oversized = a.oversized + b.oversized,
          .unmatched = sum(&Strays::unmatched),
          .dropped_from_ring = sum(&Strays::dropped_from_ring),
          .unsent = sum(&Strays::unsent)};
}

}  // namespace perftest
