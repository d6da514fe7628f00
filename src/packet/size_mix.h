#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace perftest {

struct SizeWeight {
  std::uint32_t size_bytes = 0;
  std::uint32_t weight = 1;
};

// Frame sizes in fixed proportions. The sizes ascend.
struct SizeMix {
  std::vector<SizeWeight> parts;

  [[nodiscard]] std::vector<std::uint32_t> sizes() const;
  [[nodiscard]] double mean_bytes() const;
  // Returns one period of sizes, in which each size is spread as evenly as its weight allows.
  [[nodiscard]] std::vector<std::uint32_t> period() const;
};

// Gives text such as "64:3,1518:1".
[[nodiscard]] std::string show(const SizeMix& mix);

}  // namespace perftest
