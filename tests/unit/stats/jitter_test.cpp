#include "stats/jitter.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <cmath>
#include <vector>

namespace perftest {
namespace {

// The offset is that of two clocks, and may make the times wrap.
RC_GTEST_PROP(Jitter, FollowsTheFormulaOfRfc3550,
              (std::uint32_t offset, const std::vector<std::uint16_t>& transits)) {
  Jitter jitter;
  jitter.begin(offset);
  double expected = 0;
  double before = 0;
  for (const std::uint16_t transit : transits) {
    jitter.add(offset + transit);
    expected += (std::abs(transit - before) - expected) / 16;
    before = transit;
  }
  RC_ASSERT(std::abs(jitter.value() - expected) < 1);
}

}  // namespace
}  // namespace perftest
