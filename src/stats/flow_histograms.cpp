#include "stats/flow_histograms.h"

#include <utility>

#include "stats/histogram.h"

namespace perftest {

FlowHistograms::FlowHistograms(std::uint32_t flows)
    : precision_(finest_for(flows)),
      width_(index_of(largest_resolved) + 1),
      memory_(Mapping::anonymous(flows * width_ * sizeof(std::uint32_t))),
      moments_(flows) {}

Precision FlowHistograms::finest_for(std::uint32_t flows) {
  Precision precision = Histogram::precision;
  const auto bytes_each = [&] {
    return ((precision.index_of(largest_resolved) + 1) * sizeof(std::uint32_t)) + sizeof(Moments);
  };
  while (precision.bits > 0 && flows * bytes_each() > most_bytes) --precision.bits;
  return precision;
}

std::optional<Distribution> FlowHistograms::distribution(std::uint32_t flow) const {
  const Moments& moments = moments_.at(flow);
  if (moments.count() == 0) return std::nullopt;
  std::vector<Bucket> filled;
  for (std::size_t index = index_of(moments.min()); index <= index_of(moments.max()); ++index) {
    const std::size_t cell = (flow * width_) + index;
    std::uint64_t count = cells()[cell];
    if (const auto carry = carries_.find(cell); carry != carries_.end())
      count += carry->second << 32U;
    if (count != 0) filled.push_back(precision_.bucket(index, count));
  }
  if (moments.max() > largest_resolved) filled.back().highest = moments.max();
  return Distribution(moments, precision_, std::move(filled));
}

}  // namespace perftest
