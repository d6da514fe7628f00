#include "packet/size_mix.h"

#include <algorithm>
#include <utility>

namespace perftest {

std::vector<std::uint32_t> SizeMix::sizes() const {
  std::vector<std::uint32_t> all(parts.size());
  std::ranges::transform(parts, all.begin(), &SizeWeight::size_bytes);
  return all;
}

double SizeMix::mean_bytes() const {
  double bytes = 0;
  double frames = 0;
  for (const auto& [size_bytes, weight] : parts) {
    bytes += double{1} * size_bytes * weight;
    frames += weight;
  }
  return bytes / frames;
}

std::vector<std::uint32_t> SizeMix::period() const {
  std::vector<std::pair<double, std::uint32_t>> placed;
  for (const auto& [size_bytes, weight] : parts)
    for (std::uint32_t turn = 0; turn < weight; ++turn)
      placed.emplace_back((turn + 0.5) / weight, size_bytes);
  std::ranges::sort(placed);
  std::vector<std::uint32_t> in_order(placed.size());
  std::ranges::transform(placed, in_order.begin(), [](const auto& each) { return each.second; });
  return in_order;
}

std::string show(const SizeMix& mix) {
  std::string text;
  for (const auto& [size_bytes, weight] : mix.parts)
    text += ',' + std::to_string(size_bytes) + ':' + std::to_string(weight);
  return text.substr(1);
}

}  // namespace perftest
