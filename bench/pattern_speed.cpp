// Prints the GB/s of memcpy, and of filling and checking --verify's pattern, at 64 KiB.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>

#include "engine/verify/pattern.h"
#include "util/mapping.h"

namespace perftest {
namespace {

constexpr std::size_t bytes = std::size_t{64} * 1024;

// The best of many tries, since noise only slows.
double speed_of(const auto& pass) {
  constexpr int passes = 1000;
  std::chrono::duration<double, std::nano> least = std::chrono::hours(1);
  for (int tries = 0; tries < 100; ++tries) {
    const auto start = std::chrono::steady_clock::now();
    for (int each = 0; each < passes; ++each) {
      pass();
      asm volatile("" ::: "memory");
    }
    least = std::min<decltype(least)>(least, std::chrono::steady_clock::now() - start);
  }
  return bytes * passes / least.count();
}

void measure() {
  const Mapping from = Mapping::anonymous(bytes);
  const Mapping to = Mapping::anonymous(bytes);
  const Pattern pattern(1, 2);
  const double filling = speed_of([&] { pattern.fill(from.data(), bytes); });
  const double copying = speed_of([&] { std::memcpy(to.data(), from.data(), bytes); });
  const double checking = speed_of([&] { check_content({}, pattern, to.data(), bytes); });
  std::printf("%.1f %.1f %.1f\n", copying, filling, checking);
}

}  // namespace
}  // namespace perftest

int main() { perftest::measure(); }
