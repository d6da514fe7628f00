#include "host/machine.h"

#include <gmock/gmock.h>

#include <thread>

#include "backend/verbs/devices/quirks.h"
#include "host/placement.h"
#include "stats/clock.h"

namespace perftest {
namespace {

TEST(Quirks, FollowPerftest) {
  const auto of = [](std::uint32_t vendor, std::uint32_t part) {
    return quirks_of({.vendor_id = vendor, .vendor_part_id = part});
  };
  EXPECT_TRUE(of(0x02c9, 4129).prefers_qp_ex);
  EXPECT_EQ(of(0x02c9, 4129).inline_defaults.send, 236U);
  EXPECT_FALSE(of(0x02c9, 4099).prefers_qp_ex);
  EXPECT_EQ(of(0x02c9, 4099).largest_default_mtu, 2048U);
  EXPECT_EQ(of(0x14e4, 5968).inline_defaults.write, 96U);
  EXPECT_TRUE(of(0x1d0f, 61345).signals_every_send);
  EXPECT_EQ(of(0x1234, 1).inline_defaults.send, 0U);
}

TEST(AddressPattern, SmallMessagesStepThroughOnePageByCacheLines) {
  for (const std::uint32_t size : {1U, 64U, 150U, 2048U, 2049U}) {
    const AddressPattern pattern = stream_of("ib_write_bw -s " + std::to_string(size)).addresses(0);
    const std::uint64_t step = round_up(size, 64);
    for (std::uint64_t message = 0; message < 200; ++message)
      ASSERT_EQ(pattern.offset_of(message), size > 2048 ? 0 : message % (4096 / step) * step)
          << size;
  }
}

class TwoSockets : public testing::Test {
 protected:
  // CPUs 0-3 and 4-7, two to a core.
  Topology topology{"package:2 [numa] core:2 pu:2"};
  Cpus all{0, 1, 2, 3, 4, 5, 6, 7};
};

TEST_F(TwoSockets, TrafficGoesToTheDevicesNodeAndTheWatchdogElsewhere) {
  const Placement placement = topology.place(all, 1, CoreShare::alone);
  EXPECT_EQ(show_cpus(placement.traffic), "4-7");
  EXPECT_EQ(show_cpus(placement.housekeeping), "0-3");
  EXPECT_EQ(placement.numa_node, 1U);
  EXPECT_TRUE(placement.binds_memory);
}

TEST_F(TwoSockets, ANarrowedMaskIsKept) {
  const Placement placement = topology.place({1, 2}, 1, CoreShare::alone);
  EXPECT_EQ(show_cpus(placement.traffic), "1-2");
  EXPECT_EQ(placement.numa_node, 0U);
  EXPECT_FALSE(placement.binds_memory);
  EXPECT_EQ(show_cpus(topology.place({3, 4}, 1, CoreShare::alone).traffic), "3-4");
}

TEST_F(TwoSockets, ADeviceWithNoNodeBindsNothing) {
  const Placement placement = topology.place(all, std::nullopt, CoreShare::alone);
  EXPECT_EQ(placement.traffic, all);
  EXPECT_EQ(placement.numa_node, std::nullopt);
}

TEST_F(TwoSockets, TheTwoEndsOfALoopbackGetDifferentCores) {
  EXPECT_EQ(show_cpus(topology.place(all, 1, CoreShare::first_of_two).traffic), "4-5");
  EXPECT_EQ(show_cpus(topology.place(all, 1, CoreShare::second_of_two).traffic), "6-7");
  EXPECT_FALSE(topology.place(all, 1, CoreShare::first_of_two).shares_a_core);
  EXPECT_TRUE(topology.place({5}, 1, CoreShare::first_of_two).shares_a_core);
}

// Each reading is bracketed by the system's, so a busy machine widens the bounds and no more.
TEST(Clock, KeepsTheSystemsTime) {
  const Clock system(Clock::Source::monotonic_raw);
  const Clock clock(has_steady_cycle_counter() ? Clock::Source::cycle_counter
                                               : Clock::Source::monotonic_raw);
  const Ticks before_first = system.now();
  const Ticks first = clock.now();
  const Ticks after_first = system.now();
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  const Ticks before_second = system.now();
  const Ticks second = clock.now();
  const Ticks after_second = system.now();

  const double seconds = clock.rate().seconds(second - first);
  EXPECT_GE(seconds, 0.999 * system.rate().seconds(before_second - after_first));
  EXPECT_LE(seconds, 1.001 * system.rate().seconds(after_second - before_first));
}

}  // namespace
}  // namespace perftest
