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
  std::uint32_t sent = 0;
  jitter.begin(sent, offset);
  double expected = 0;
  double before = 0;
  for (const std::uint16_t transit : transits) {
    sent += 1000;
    jitter.add(sent, sent + offset + transit);
    jitter.add(sent, sent + offset + transit + 500);  // This is the next of the same batch.
    expected += (std::abs(transit - before) - expected) / 16;
    before = transit;
  }
  RC_ASSERT(std::abs(jitter.value() - expected) < 1);
}

}  // namespace
}  // namespace perftest
