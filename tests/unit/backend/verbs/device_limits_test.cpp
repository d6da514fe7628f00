#include "backend/verbs/setup/device_limits.h"

#include <fmt/format.h>

#include <algorithm>

#include "backend/verbs/data_path/message_length.h"
#include "backend/verbs/devices/shm/soft_device.h"
#include "backend/verbs/setup/link_rate.h"
#include "backend/verbs/setup/qp_factory.h"
#include "backend/verbs/setup/subnet_groups.h"
#include "unit/support.h"

namespace perftest {
namespace {

// What is left once every limit is unknown.
ibv_device_attr silent_device() { return {.max_qp_rd_atom = 16, .max_srq = 1, .phys_port_cnt = 1}; }

TEST(DeviceLimits, ALimitOfZeroRefusesNothing) {
  const Capabilities silent = capabilities_of(silent_device(), {.active_mtu = IBV_MTU_1024});
  EXPECT_EQ(stream_of("ib_write_bw", silent).workload.sizes, std::vector{65536U});
  EXPECT_EQ(stream_of("ib_write_bw -a", silent).workload.sizes.size(), 23U);
  const StreamPlan stream = stream_of("ib_send_bw -q 8 -t 300 -r 600 --use-srq --sge 2", silent);
  EXPECT_EQ(stream.queues.send_depth, 300U);
  EXPECT_EQ(stream.queues.receive_depth, 600U);
  EXPECT_EQ(stream_of("ib_read_bw --sge 2", silent).queues.outstanding_reads, 16U);
}

TEST(DeviceLimits, AFeatureThatIsAbsentIsStillRefused) {
  const Capabilities bare = capabilities_of({.phys_port_cnt = 1}, {.active_mtu = IBV_MTU_1024});
  EXPECT_THAT(refusal([&] { return stream_of("ib_send_bw --use-srq", bare); }),
              HasSubstr("no shared receive queues"));
  EXPECT_THAT(refusal([&] { return stream_of("ib_read_bw", bare); }),
              HasSubstr("does not support RDMA reads"));
  EXPECT_THAT(refusal([&] { return stream_of("ib_atomic_bw", bare); }), HasSubstr("no atomic"));
}

TEST(DeviceLimits, AStatedLimitHolds) {
  const Capabilities stated = capabilities_of({.max_qp_wr = 200, .phys_port_cnt = 1},
                                              {.active_mtu = IBV_MTU_1024, .max_msg_sz = 1});
  EXPECT_THAT(refusal([&] { return stream_of("ib_write_bw -t 201", stated); }),
              HasSubstr("room for 200"));
  EXPECT_THAT(refusal([&] { return stream_of("ib_write_bw -a", stated); }),
              HasSubstr("at most 1 byte"));
}

TEST(DeviceLimits, AnMtuOfZeroIsTheLeast) {
  EXPECT_EQ(capabilities_of(silent_device(), {}).active_mtu_bytes, 256U);
}

TEST(DeviceLimits, Mlx5TakesDeeperQueuesThanItsKernelSays) {
  const Capabilities mlx5 =
      capabilities_of({.vendor_part_id = 4129, .max_qp_wr = 8192, .phys_port_cnt = 1},
                      {.active_mtu = IBV_MTU_4096});
  EXPECT_EQ(stream_of("ib_send_bw -n 20000 -r 16384", mlx5).queues.receive_depth, 16384U);
  EXPECT_EQ(stream_of("ib_send_bw -n 20000 -c UD", mlx5).queues.receive_depth, 16000U);
}

TEST(DeviceLimits, IwarpIsAskedForAtomicsAndImmediateData) {
  Capabilities iwarp{.is_iwarp = true};
  for (const char* line :
       {"ib_atomic_lat -R", "ib_write_bw -R --write_with_imm", "ib_send_lat -R --send_with_imm"})
    EXPECT_EQ(refusal([&] { return stream_of(line, iwarp); }), "(accepted)") << line;
  EXPECT_THAT(refusal([&] { return stream_of("ib_send_lat -R -c UD", iwarp); }),
              HasSubstr("only RC"));
  EXPECT_TRUE(stream_of("ib_write_bw -R --write_with_imm", iwarp).queues.has_counters);
  EXPECT_FALSE(stream_of("ib_write_bw -R", iwarp).queues.has_counters);
  iwarp.has_atomics = false;
  EXPECT_THAT(refusal([&] { return stream_of("ib_atomic_lat -R", iwarp); }),
              HasSubstr("no atomic"));
}

TEST(DeviceLimits, DcHasItsOwnLimitOnReadsWhicheverSideAsksForIt) {
  const Capabilities adapter{.max_outstanding_reads = 16, .max_dc_outstanding_reads = 64};
  const auto reads = [&](const char* own, const char* peer) {
    return make_plan(options_of(own), Side::server, adapter, make_offer(options_of(peer), adapter))
        .measured()
        .queues.outstanding_reads;
  };
  EXPECT_EQ(reads("ib_read_bw", "ib_read_bw"), 16U);
  EXPECT_EQ(reads("ib_read_bw", "ib_read_bw -c DC"), 64U);
  EXPECT_EQ(reads("ib_atomic_bw -c DC", "ib_atomic_bw"), 64U);
  EXPECT_EQ(reads("ib_read_bw -c DC", "ib_read_bw -o 32"), 32U);
}

TEST(Receives, HaveWholePacketsOnAnSrqAndNoRoomForAWrite) {
  const auto room = [](const std::string& line) { return stream_of(line).queues.receive_bytes; };
  EXPECT_EQ(room("ib_send_bw -s 100"), 100U);
  EXPECT_EQ(room("ib_send_bw -s 100 -c UD"), 140U);
  EXPECT_EQ(room("ib_send_bw -s 100 --use-srq -m 1024"), 1024U);
  EXPECT_EQ(room("ib_send_bw -s 4096 --use-srq -c UD"), 8192U);
  EXPECT_EQ(room("ib_send_bw -s 5000 -c DC"), 8192U);
  EXPECT_EQ(room("ib_write_bw --write_with_imm"), 0U);
}

// hns checks a receive's whole length against its region.
TEST(Receives, LieWithinTheBufferWhereverTheyStart) {
  for (const char* transport : {"RC", "UD"}) {
    for (const std::uint32_t size : {1U, 64U, 2048U, 2049U, 4056U, 4057U, 4096U}) {
      const StreamPlan plan =
          stream_of(fmt::format("ib_send_bw --use-srq -c {} -s {}", transport, size));
      const AddressPattern layout = plan.addresses(0);
      EXPECT_LE(
          plan.memory.cache_line_bytes + layout.span() - layout.step + plan.queues.receive_bytes,
          plan.memory.recv_buf_bytes)
          << transport << ' ' << size;
    }
  }
}

TEST(RelaxedOrdering, IsOffOnlyWhereAByteIsWatched) {
  EXPECT_FALSE(stream_of("ib_write_lat").memory.relaxed_ordering);
  EXPECT_FALSE(stream_of("ib_write_lat --verify").memory.relaxed_ordering);
  EXPECT_TRUE(stream_of("ib_write_lat --write_with_imm").memory.relaxed_ordering);
  EXPECT_TRUE(stream_of("ib_send_lat").memory.relaxed_ordering);
  EXPECT_FALSE(
      stream_of("ib_write_lat --write_with_imm --disable_pcie_relaxed").memory.relaxed_ordering);
}

TEST(MessageLength, MayLeaveOutTheGrhUntilTheDeviceShowsThatItCountsIt) {
  MessageLength unproven(stream_of("ib_send_bw -c UD", {.counts_grh = false}));
  EXPECT_EQ(unproven.of({.byte_len = 64}, 64), 64U);
  EXPECT_EQ(unproven.of({.byte_len = 32}, 64), 0U);
  EXPECT_EQ(unproven.of({.byte_len = 104}, 64), 64U);
  EXPECT_EQ(unproven.of({.byte_len = 64}, 64), 24U);
  EXPECT_EQ(MessageLength(stream_of("ib_send_bw -c UD")).of({.byte_len = 64}, 64), 24U);
}

TEST(MessageLength, OfAWriteIsJudgedOnlyWhereItIsStated) {
  MessageLength length(stream_of("ib_write_bw --write_with_imm"));
  EXPECT_EQ(length.of({.byte_len = 0}, 64), 64U);
  EXPECT_EQ(length.of({.byte_len = 32}, 64), 32U);
  EXPECT_EQ(MessageLength(stream_of("ib_write_bw --write_with_imm -R", {.is_iwarp = true}))
                .of({.byte_len = 8}, 64),
            64U);
  EXPECT_EQ(MessageLength(stream_of("ib_send_bw")).of({.byte_len = 0}, 64), 0U);
}

TEST(LinkRate, OfMostEthernetAdaptersIsTheirInterfaces) {
  const auto rate = [](std::uint32_t vendor, std::uint32_t part, const ReportedRates& rates) {
    return true_rate(quirks_of({.vendor_id = vendor, .vendor_part_id = part}).rate_source, rates);
  };
  // MANA says 100 Gbit/s whatever its rate, and in older kernels names no vendor.
  EXPECT_EQ(rate(0x1414, 3, {.sysfs = 100e9, .interface = 200e9, .is_ethernet = true}), 200e9);
  EXPECT_EQ(rate(0, 0, {.sysfs = 100e9, .is_ethernet = true}), std::nullopt);
  // mlx5 knows its rate, where its interface may be a bond of two ports.
  EXPECT_EQ(rate(0x02c9, 4129, {.sysfs = 400e9, .interface = 800e9, .is_ethernet = true}), 400e9);
  EXPECT_EQ(rate(0x1175, 1, {.sysfs = 100e9}), 100e9);
}

TEST(LinkRate, OfEfaIsUnknownWhereItMayBeTheDriversConstant) {
  EXPECT_EQ(true_rate(RateSource::efa, {.sysfs = 100e9}), std::nullopt);
  EXPECT_EQ(true_rate(RateSource::efa, {.sysfs = 400e9}), std::nullopt);
  EXPECT_EQ(true_rate(RateSource::efa, {.sysfs = 200e9}), 200e9);
  EXPECT_EQ(true_rate(RateSource::efa, {.sysfs = 400e9, .queried = 800e9}), 800e9);
  EXPECT_EQ(true_rate(RateSource::efa, {.sysfs = 400e9, .queried = 400e9}), 400e9);
}

TEST(SubnetAdministrator, IsReachedThroughTheDefaultPartition) {
  const auto index = [](std::vector<std::uint16_t> pkeys) { return default_pkey_index(pkeys); };
  EXPECT_EQ(index({0xffff}), 0);
  EXPECT_EQ(index({0x8003, 0x7fff}), 1);
  EXPECT_EQ(index({0x8003, 0x7fff, 0xffff}), 2);
  EXPECT_EQ(index({0x8003, 0}), std::nullopt);
}

// As hns and older releases of bnxt_re do, it gives less than was asked and succeeds.
class LoweringQps final : public QpKind {
 public:
  using QpKind::QpKind;

  ibv_qp* create_qp(ibv_qp_init_attr_ex& attributes, QpEnd end) override {
    attributes.cap.max_inline_data = std::min(attributes.cap.max_inline_data, 32U);
    attributes.cap.max_send_wr = std::min(attributes.cap.max_send_wr, 200U);
    return QpKind::create_qp(attributes, end);
  }
};

std::uint32_t inline_bytes_granted(const std::string& line) {
  const StreamPlan plan = stream_of(line);
  const auto device = open_soft_device();
  const Handle<ibv_pd> pd(device->create_pd(), Release{device.get()});
  const Handle<ibv_cq> cq(device->create_cq(1000, nullptr, {}), Release{device.get()});
  QpSet qp_set{.device = device.get(),
               .send_cq = cq.get(),
               .caps = {.inline_bytes = plan.queues.inline_bytes}};
  LoweringQps kind(*device, plan);
  const auto qp = QpFactory(kind, plan, pd.get(), qp_set).create(QpEnd::whole);
  return qp_set.caps.inline_bytes;
}

TEST(QpFactory, ReadsBackWhatTheProviderGave) {
  EXPECT_EQ(inline_bytes_granted("ib_send_lat"), 32U);
  EXPECT_EQ(inline_bytes_granted("ib_send_lat -I 16"), 16U);
  EXPECT_THAT(refusal([] { return inline_bytes_granted("ib_send_lat -I 64"); }),
              HasSubstr("it takes at most 32"));
  EXPECT_THAT(refusal([] { return inline_bytes_granted("ib_write_bw -t 300"); }),
              HasSubstr("soft0 gave room for 200"));
}

}  // namespace
}  // namespace perftest
