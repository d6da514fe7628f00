#include "result/flows.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace perftest {
namespace {

Health health_of(const FlowResult& result, bool others_are_busy) {
  const auto& lost = result.count.lost;
  if (result.count.stopped_at) return Health::dead;
  // If loss is unknown, a flow counts as dead when it is silent while others are busy.
  if (result.delivered.value_or(0) == 0)
    return (lost ? *lost > 0 : others_are_busy) ? Health::dead : Health::untested;
  if (lost.value_or(0) > 0) return Health::lossy;
  if (result.is_slow) return Health::slow;
  return lost ? Health::good : Health::unconfirmed;
}

}  // namespace

FlowMedian reference_flow(std::vector<FlowMedian> medians) {
  const auto chosen = medians.begin() + ((std::ssize(medians) - 1) / 4);
  std::ranges::nth_element(medians, chosen, {}, &FlowMedian::ticks);
  return *chosen;
}

void rank(std::vector<FlowResult>& flows) {
  const auto delivering = [&](std::uint64_t least) {
    return std::ranges::count_if(flows,
                                 [&](const FlowResult& flow) { return flow.delivered >= least; });
  };
  const bool others_are_busy = 2 * delivering(2) > delivering(1);

  using Badness = std::tuple<Health, std::uint64_t, double, std::uint64_t>;
  std::vector<std::pair<Badness, FlowResult*>> order;
  for (FlowResult& result : flows) {
    result.health = health_of(result, others_are_busy);
    const FlowCount& count = result.count;
    order.emplace_back(Badness(result.health, count.lost.value_or(0),
                               result.samples ? result.samples->median() : 0,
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

Strays operator-(const Strays& now, const Strays& before) {
  const auto gain = [&](std::optional<std::uint64_t> Strays::* count) {
    return now.*count ? std::optional(*(now.*count) - (before.*count).value_or(0)) : std::nullopt;
  };
  return {.foreign = now.foreign - before.foreign,
          .too_short = now.too_short - before.too_short,
          .oversized = now.oversized - before.oversized,
          .unmatched = gain(&Strays::unmatched),
          .dropped_from_ring = gain(&Strays::dropped_from_ring),
          .unsent = gain(&Strays::unsent)};
}

}  // namespace perftest
