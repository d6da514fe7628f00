#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "backend/verbs/devices/system/access.h"
#include "control/messages.h"
#include "host/counters.h"
#include "host/port_counters.h"
#include "host/sysfs.h"
#include "memory/gpu/amdgpu.h"
#include "output/table/progress_line.h"
#include "result/findings.h"
#include "unit/support.h"

namespace perftest {
namespace {

// Its files are as the kernel's ABI documents and show functions give them.
class Sysfs : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_NE(mkdtemp(root.data()), nullptr);
    write("mlx5_0/ports/1/rate", "400 Gb/sec (4X NDR)");
    write("mlx5_0/device/current_link_speed", "32.0 GT/s PCIe");
    write("mlx5_0/device/max_link_speed", "32.0 GT/s PCIe");
    write("mlx5_0/device/current_link_width", "16");
    write("mlx5_0/device/max_link_width", "16");
    write("mlx5_0/device/numa_node", "8");
    write("system/node/online", "0,8,10");
    write("system/node/node0/distance", "10 32 21");
    write("system/node/node8/distance", "32 10 21");
    write("system/node/node10/distance", "21 21 10");
    write("system/cpu/cpu3/cpufreq/scaling_governor", "powersave");
  }
  void TearDown() override { std::filesystem::remove_all(root); }

  void write(const std::string& name, const std::string& line) const {
    const std::filesystem::path path = root + '/' + name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << line << '\n';
  }

  [[nodiscard]] Conditions from_node(unsigned node) const {
    return read_conditions({root + "/mlx5_0", root + "/mlx5_0/ports/1", root + "/system"},
                           {.cpu = 3, .node = node});
  }

  std::string root = std::filesystem::temp_directory_path() / "sysfs-XXXXXX";
};

std::string found_in(const Conditions& conditions) {
  std::string text;
  for (const Finding& finding : findings_in(conditions, Side::client))
    text += finding.kind + ": " + finding.evidence + '\n';
  return text;
}

TEST_F(Sysfs, AHealthyAdapterHasItsFactsAndNoFinding) {
  const Conditions conditions = from_node(8);
  EXPECT_EQ(conditions.link_bits_per_second, 400e9);
  EXPECT_EQ(conditions.pcie_gigatransfers, 32);
  EXPECT_EQ(conditions.numa_distance, 10);
  EXPECT_EQ(conditions.governor, "powersave");
  EXPECT_EQ(found_in(conditions), "");
}

TEST_F(Sysfs, CountersAreReadOnlyOnceTheirCacheHasExpired) {
  EXPECT_EQ(counter_cache_time(root + "/mlx5_0/ports/1"), 0ms);
  write("mlx5_0/ports/1/hw_counters/lifespan", "12");
  EXPECT_THAT(counter_cache_time(root + "/mlx5_0/ports/1"),
              testing::AllOf(testing::Gt(13ms), testing::Le(32ms)));
}

TEST_F(Sysfs, ARootPortThatIsSlowWithRelaxedOrderingIsFoundAboveASwitch) {
  write("pci/root/switch/adapter/vendor", "0x15b3");
  write("pci/root/switch/adapter/device", "0x6f02");
  write("pci/root/vendor", "0x8086");
  write("pci/root/device", "0x2030");
  write("mlx5_1/node_type", "1: CA");
  std::filesystem::create_symlink(root + "/pci/root/switch/adapter", root + "/mlx5_1/device");
  EXPECT_FALSE(is_slow_with_relaxed_ordering(root + "/mlx5_1"));
  write("pci/root/device", "0x6f04");
  EXPECT_TRUE(is_slow_with_relaxed_ordering(root + "/mlx5_1"));
  EXPECT_THAT(found_in({.slow_relaxed_ordering = 1}), HasSubstr("slow_relaxed_ordering: "));
}

TEST_F(Sysfs, ARocmDmaBufNeedsAKernelThatLeavesItInTheGpu) {
  const auto verdict = [&] {
    return refusal([&] { amdgpu::require_peer_to_peer_kernel("6.1", root); });
  };
  EXPECT_THAT(verdict(), HasSubstr("/boot/config-6.1 is not there"));
  write("usr/lib/modules/6.1/config", "CONFIG_PCI_P2PDMA=y\nCONFIG_DMABUF_MOVE_NOTIFY=y");
  EXPECT_EQ(verdict(), "(accepted)");
  write("boot/config-6.1", "CONFIG_PCI_P2PDMA=y\n# CONFIG_DMABUF_MOVE_NOTIFY is not set");
  EXPECT_THAT(verdict(), HasSubstr("lacks CONFIG_DMABUF_MOVE_NOTIFY"));
  write("boot/config-6.1", "# CONFIG_PCI_P2PDMA is not set\nCONFIG_DMABUF_MOVE_NOTIFY=y");
  EXPECT_THAT(verdict(), HasSubstr("lacks CONFIG_PCI_P2PDMA"));
}

TEST(Amdgpu, ABufferHasMovedOnlyIfOneCountFellAsTheOtherRose) {
  constexpr amdgpu::MemoryUse before{.vram = 5000, .gtt = 100};
  EXPECT_TRUE(amdgpu::has_moved_to_host(before, {.vram = 4000, .gtt = 1100}, 1000));
  EXPECT_FALSE(amdgpu::has_moved_to_host(before, before, 1000));
  EXPECT_FALSE(amdgpu::has_moved_to_host(before, {.vram = 5000, .gtt = 1100}, 1000));
  EXPECT_FALSE(amdgpu::has_moved_to_host(before, {.vram = 4000, .gtt = 100}, 1000));
}

TEST_F(Sysfs, ASlowLinkIsFoundWithWhatItCarries) {
  write("mlx5_0/device/current_link_speed", "2.5 GT/s PCIe");
  EXPECT_THAT(found_in(from_node(8)), HasSubstr("2.5 GT/s x16, and the adapter can do 32 GT/s x16; "
                                                "that carries about 32 Gbit/s, for a port of 400"));
}

TEST_F(Sysfs, DistancesSkipNodesThatAreNotOnline) {
  EXPECT_THAT(found_in(from_node(0)),
              HasSubstr("node 0, and the adapter is on node 8, at a distance of 32"));
  EXPECT_EQ(from_node(10).numa_distance, 21);
}

TEST_F(Sysfs, WhatIsUnknownIsNoEvidence) {
  write("mlx5_0/device/current_link_speed", "Unknown");
  write("mlx5_0/device/current_link_width", "0");
  write("mlx5_0/device/max_link_width", "255");
  write("mlx5_0/device/numa_node", "-1");
  const Conditions conditions = from_node(0);
  EXPECT_FALSE(conditions.pcie_gigatransfers || conditions.pcie_lanes ||
               conditions.best_pcie_lanes || conditions.numa_distance);
  EXPECT_EQ(found_in(conditions), "");
  EXPECT_EQ(found_in({}), "");
}

TEST_F(Sysfs, AVirtualFunctionHasItsParentsLink) {
  write("mlx5_0/device/current_link_width", "0");
  write("mlx5_0/device/physfn/current_link_width", "8");
  EXPECT_EQ(from_node(8).pcie_lanes, 8);
}

TEST_F(Sysfs, OnlyCountersOfTroubleAreRead) {
  write("port/counters/symbol_error", "3");
  write("port/counters/port_xmit_data", "99");
  write("port/counters/link_downed", "N/A (no PMA)");
  write("port/hw_counters/lifespan", "10");
  write("port/hw_counters/np_cnp_sent", "18446744073709551615");
  EXPECT_EQ(read_error_counters(root + "/port"),
            (Counters{{"symbol_error", 3}, {"np_cnp_sent", UINT64_MAX}}));
}

TEST_F(Sysfs, ADeviceThatLibibverbsHidesIsExplained) {
  const auto why = [&] { return refusal([&] { throw why_hidden("mlx5_0", root); }); };
  EXPECT_THAT(why(), HasSubstr("ib_uverbs"));
  write("sys/class/infiniband_verbs/uverbs3/ibdev", "mlx5_0");
  EXPECT_THAT(why(), HasSubstr("uverbs3: No such file or directory | in a container"));
  write("dev/infiniband/uverbs3", "");
  EXPECT_THAT(why(), HasSubstr("no provider"));
}

TEST(Findings, CountersAreGroupedAndNeverAddedTwice) {
  EXPECT_EQ(found_in({.counters = {{"packet_seq_err", 0},
                                   {"rx_pause_ctrl_phy", 9},
                                   {"rx_prio3_pause", 7},
                                   {"rp_cnp_handled", 2}}}),
            "congestion: the port counted congestion notices received: 2\npauses: the port counted "
            "pause frames received: 9\n");
  for (const char* name : {"rx_prio3_pause_duration", "rx_prio3_pause_transition",
                           "tx_pause_storm_warning_events", "resume_pause_events", "rx_packets"})
    EXPECT_FALSE(meaning_of(name)) << name;
}

TEST(Findings, TheLoopsOwnNeedEnoughEvidence) {
  EXPECT_THAT(found_in({.loop_seconds = 1, .descheduled_seconds = 0.05}),
              HasSubstr("50.0 ms of 1000.0 ms"));
  EXPECT_EQ(found_in({.loop_seconds = 1, .descheduled_seconds = 0.005}), "");
  EXPECT_EQ(found_in({.loop_seconds = 1}), "");
  EXPECT_THAT(found_in({.sent_size_bytes = 8, .sent_messages = 5000, .empty_polls = 10}),
              HasSubstr("cpu_bound"));
  EXPECT_EQ(found_in({.sent_size_bytes = 8, .sent_messages = 5000, .empty_polls = 2000}), "");
  EXPECT_EQ(found_in({.sent_size_bytes = 8, .sent_messages = 50, .empty_polls = 0}), "");
  EXPECT_TRUE(short_run_in(std::vector{Measurement{.seconds = 2}, Measurement{.seconds = 0.01}}));
  EXPECT_FALSE(short_run_in(std::vector{Measurement{.seconds = 2}, Measurement{}}));
}

TEST(Conditions, CrossWhole) {
  Conditions sent{.governor = "performance", .counters = {{"dup_req", 4}}};
  double figure = 0.5;
  for (const auto& [name, member] : condition_figures) sent.*member = figure++;
  std::string bytes = message::frame(message::Close{sent});
  const Conditions got = std::get<message::Close>(message::take(bytes).value()).conditions.value();
  for (const auto& [name, member] : condition_figures) EXPECT_EQ(got.*member, sent.*member) << name;
  EXPECT_EQ(got.governor, sent.governor);
  EXPECT_EQ(got.counters, sent.counters);
}

TEST(ProgressReading, GivesTheFigureAndTheTimeLeft) {
  const ProgressReading quarter{.seconds = 2, .messages = 1000, .messages_per_second = 250'000};
  EXPECT_EQ(progress_line(plan_of("ib_send_lat -n 4000 host"), quarter, 80, false),
            " [#####...............]  25%  2.00 usec on average  6 s left");
  EXPECT_EQ(
      progress_line(plan_of("ib_write_bw -s 1000 -D 4 --report_gbits host"), quarter, 30, true),
      "  50%  2.00 Gb/sec  2 s left");
  EXPECT_THAT(progress_line(plan_of("ib_send_bw -b -q 2 host"), quarter, 80, false),
              HasSubstr(" 25% "));
}

}  // namespace
}  // namespace perftest
