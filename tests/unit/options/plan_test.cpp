#include <array>

#include "unit/support.h"

namespace perftest {
namespace {

std::string plan_refusal_of(const std::string& line, const Capabilities& capabilities = {}) {
  return refusal([&] { plan_of(line, capabilities); });
}

Plan plan_facing(const std::string& line, const std::string& peer_line,
                 PeerKind kind = PeerKind::perftest_ng) {
  Offer offer = make_offer(options_of(peer_line), {});
  offer.kind = kind;
  const Options options = options_of(line);
  return make_plan(options, options.side(), {}, offer);
}

std::string refusal_facing(const std::string& line, const std::string& peer_line,
                           PeerKind kind = PeerKind::perftest_ng) {
  return refusal([&] { plan_facing(line, peer_line, kind); });
}

TEST(Plan, HasPerftestsDefaults) {
  const Plan write = plan_of("ib_write_bw");
  EXPECT_THAT(write.measured().workload.sizes, ElementsAre(65536));
  EXPECT_EQ(write.measured().workload.iterations, 5000U);
  EXPECT_EQ(write.measured().queues.send_depth, 128U);
  EXPECT_EQ(write.measured().queues.inline_bytes, 0U);
  EXPECT_EQ(write.measured().path.ack_timeout, 14);
  EXPECT_EQ(write.control.tcp_port, 18515);

  const Plan send = plan_of("ib_send_lat");
  EXPECT_THAT(send.measured().workload.sizes, ElementsAre(2));
  EXPECT_EQ(send.measured().workload.iterations, 1000U);
  EXPECT_EQ(send.measured().queues.send_depth, 1U);
  EXPECT_EQ(send.measured().queues.receive_depth, 512U);
  EXPECT_EQ(send.measured().queues.inline_bytes, 236U);
  EXPECT_EQ(stream_of("ib_send_lat -c UD").queues.inline_bytes, 188U);
  EXPECT_EQ(stream_of("ib_write_lat").queues.inline_bytes, 220U);
  EXPECT_FALSE(stream_of("ib_write_lat").memory.relaxed_ordering);
  EXPECT_THAT(stream_of("ib_atomic_bw").workload.sizes, ElementsAre(8));
  EXPECT_EQ(stream_of("ib_write_bw -D 11").workload.timing.value().margin, 2s);
}

TEST(Plan, ModeratesCompletionsAsPerftestDoes) {
  const std::map<std::string, std::uint32_t> moderations{
      {"ib_write_bw", 1},           {"ib_write_bw -s 8192", 100},   {"ib_write_bw -s 8193", 1},
      {"ib_send_bw -c UD", 100},    {"ib_read_bw -e", 100},         {"ib_write_bw -l 8", 8},
      {"ib_write_bw -l 8 -Q 4", 4}, {"ib_write_bw -s 8 -t 16", 16}, {"ib_write_bw -s 8 -n 5", 5},
      {"ib_send_lat -t 16", 1}};
  for (const auto& [line, moderation] : moderations)
    EXPECT_THAT(stream_of(line).queues.cq_moderation, ElementsAre(moderation)) << line;
}

TEST(Plan, EachSizeOfASweepIsModeratedAsItWouldBeAlone) {
  const Plan sweep = plan_of("ib_write_bw -a");
  ASSERT_EQ(sweep.measured().workload.sizes.size(), 23U);
  for (std::size_t index = 0; index < 23; ++index)
    EXPECT_THAT(stream_of("ib_write_bw -s " + std::to_string(2U << index)).queues.cq_moderation,
                ElementsAre(sweep.measured().queues.cq_moderation[index]));
}

TEST(Plan, AdjustsTheReceiveDepth) {
  const std::map<std::string, std::uint32_t> depths{
      {"ib_send_bw -n 100", 100},     {"ib_send_bw -n 101", 102},
      {"ib_send_bw -c UD", 1000},     {"ib_send_bw -c UC -n 1e6", 16000},
      {"ib_send_bw -c UD -D 1", 512}, {"ib_send_bw -c UD --use-srq -n 10", 100},
      {"ib_send_lat -a -r 1", 2},     {"ib_write_bw", 1}};
  for (const auto& [line, depth] : depths)
    EXPECT_EQ(stream_of(line).queues.receive_depth, depth) << line;
}

TEST(Plan, DatagramsStopAtTheMtu) {
  EXPECT_THAT(stream_of("ib_send_bw -c UD -m 1024").workload.sizes, ElementsAre(1024));
  EXPECT_EQ(stream_of("ib_send_bw -c UD -a").workload.largest_size(), 4096U);
  EXPECT_THAT(refusal_facing("ib_send_bw -c UD -s 2048", "ib_send_bw -m 1024 h"),
              HasSubstr("MTU, 1024"));
}

TEST(Plan, SaysWhenItChangesATypedValueAndOnlyThen) {
  EXPECT_THAT(plan_of("ib_write_bw -m 1500").changes, ElementsAre(HasSubstr("1500 becomes 4096")));
  EXPECT_THAT(plan_of("ib_write_bw -t 64 -n 10").changes, ElementsAre(HasSubstr("64 becomes 10")));
  EXPECT_THAT(plan_of("ib_read_bw -o 99", {.max_outstanding_reads = 16}).changes,
              ElementsAre(HasSubstr("99 becomes 16")));
  EXPECT_THAT(plan_of("ib_write_bw -n 10 -m 1024").changes, ElementsAre());
  EXPECT_THAT(plan_of("ib_write_lat --report_gbits -q 1 -l 1").changes, ElementsAre());
}

TEST(Plan, RefusesWhatPerftestRefuses) {
  const std::map<std::string, std::string> causes{{"ib_read_bw -c UC", "UC"},
                                                  {"ib_write_lat -c UD", "UD"},
                                                  {"ib_atomic_bw -s 16", "must be 8"},
                                                  {"ib_atomic_lat -a", "--all"},
                                                  {"ib_send_lat -b", "--bidirectional"},
                                                  {"ib_send_lat -N", "--noPeak"},
                                                  {"ib_send_lat -q 2", "--qp"},
                                                  {"ib_send_lat -l 2", "--post_list"},
                                                  {"ib_send_bw -C", "--report-cycles"},
                                                  {"ib_send_bw -H", "-H"},
                                                  {"ib_send_bw -U", "-U"},
                                                  {"ib_read_bw -I 0", "--inline_size"},
                                                  {"ib_write_bw -o 4", "--outs"},
                                                  {"ib_read_bw -r 2", "--rx-depth"},
                                                  {"ib_read_bw -A CMP_AND_SWAP", "--atomic_type"},
                                                  {"ib_write_bw --use-srq", "--use-srq"},
                                                  {"ib_write_lat -e", "--events"},
                                                  {"ib_send_bw -l 7", "multiple"},
                                                  {"ib_send_bw -l 10 -Q 4", "multiple"},
                                                  {"ib_send_bw -l 200 -t 100", "does not fit"},
                                                  {"ib_send_bw -f 3", "--margin"},
                                                  {"ib_send_bw -D 4 -f 2", "--margin"},
                                                  {"ib_send_bw --output latency", "--output"},
                                                  {"ib_send_lat --output bandwidth", "--output"},
                                                  {"ib_send_bw --use-srq -q 8 -r 4", "--use-srq"},
                                                  {"ib_send_bw --loopback h", "no host"}};
  for (const auto& [line, cause] : causes)
    EXPECT_THAT(plan_refusal_of(line), HasSubstr(cause)) << line;
}

TEST(Plan, LowersADefaultToTheDeviceButRefusesATypedValue) {
  const Capabilities small{.max_queue_depth = 64, .max_completions = 4000};
  EXPECT_EQ(stream_of("ib_write_bw", small).queues.send_depth, 64U);
  EXPECT_EQ(stream_of("ib_send_bw -q 100", small).queues.receive_depth, 40U);
  EXPECT_THAT(plan_refusal_of("ib_write_bw -t 128", small), HasSubstr("room for 64"));
  EXPECT_THAT(plan_refusal_of("ib_atomic_bw", {.has_atomics = false}), HasSubstr("no atomic"));
  EXPECT_THAT(plan_refusal_of("ib_write_bw -s 1G", {.memory_bytes = gibibyte}),
              HasSubstr("is available"));
  EXPECT_THAT(stream_of("ib_write_bw -s 8", {.signals_every_send = true}).queues.cq_moderation,
              ElementsAre(1));
}

TEST(Plan, SharedOptionsCrossAndLocalOnesDoNot) {
  const Plan server =
      plan_facing("ib_write_bw", "ib_write_bw -s 1M -q 4 -D 1.5 -b -c UC -t 7 -S 3 --save x h");
  EXPECT_THAT(server.measured().workload.sizes, ElementsAre(mebibyte));
  EXPECT_EQ(server.measured().workload.qps, 4U);
  EXPECT_EQ(server.measured().workload.timing.value().duration, 1500ms);
  EXPECT_EQ(server.measured().workload.transport, Transport::uc);
  EXPECT_TRUE(server.measured().role.sends);
  EXPECT_EQ(server.measured().queues.send_depth, 128U);
  EXPECT_EQ(server.measured().path.service_level, 0);
  EXPECT_EQ(server.output.save_path, std::nullopt);
}

TEST(Plan, APeerCannotSetALocalOption) {
  Offer offer = make_offer(options_of("ib_write_bw h"), {});
  offer.shared_options["save"] = "x";
  EXPECT_THAT(
      refusal([&] { return make_plan(options_of("ib_write_bw"), Side::server, {}, offer); }),
      HasSubstr("cannot do --save"));
}

TEST(Plan, TheLowerMtuAndReadLimitWin) {
  const Plan plan = plan_facing("ib_read_bw -m 2048 -o 4", "ib_read_bw -m 512 -o 8 h");
  EXPECT_EQ(plan.measured().path.mtu_bytes, 512U);
  EXPECT_EQ(plan.measured().queues.outstanding_reads, 4U);
}

TEST(Plan, BothSidesNameADisagreementAlike) {
  const std::string message = refusal_facing("ib_write_bw -s 64", "ib_write_bw -s 1k h");
  EXPECT_THAT(message, HasSubstr("the client has --size 1024 and the server --size 64"));
  EXPECT_EQ(message, refusal_facing("ib_write_bw -s 1k h", "ib_write_bw -s 64"));
  EXPECT_EQ(refusal_facing("ib_write_bw -s 1024", "ib_write_bw -s 1k h"), "(accepted)");
  EXPECT_THAT(refusal_facing("ib_write_bw -n 9", "ib_write_bw -D 1 h"), HasSubstr("disagree"));
  EXPECT_THAT(refusal_facing("ib_write_bw", "ib_read_bw h"), HasSubstr("ib_read_bw"));
}

TEST(Plan, APeerGetsOnlySoMuchMemory) {
  EXPECT_THAT(refusal_facing("ib_write_bw", "ib_write_bw -s 1G h"), HasSubstr("1 GiB at most"));
  EXPECT_EQ(refusal_facing("ib_write_bw -s 1G", "ib_write_bw -s 1G h"), "(accepted)");
}

TEST(Plan, WhatNeedsOurProtocolIsRefusedAgainstPerftest) {
  EXPECT_THAT(refusal_facing("ib_send_lat --warm-up 5 h", "ib_send_lat", PeerKind::perftest),
              HasSubstr("--warm-up needs perftest-ng"));
  EXPECT_EQ(refusal_facing("ib_read_lat --warm-up 5 h", "ib_read_lat", PeerKind::perftest),
            "(accepted)");
  EXPECT_TRUE(
      plan_facing("ib_write_lat", "ib_write_lat h", PeerKind::perftest).measured().role.leads);
}

TEST(Plan, EverySlotHoldsThePeersPage) {
  Offer offer = make_offer(options_of("ib_write_bw"), {.page_bytes = 65536});
  EXPECT_EQ(make_plan(options_of("ib_write_bw -s 2 h"), Side::client, {}, offer)
                .measured()
                .memory.send_buf_bytes,
            65536U);
}

TEST(Plan, ASlowRunIsNotAStuckOne) {
  EXPECT_THAT(plan_of("ib_write_bw -s 1M -q 4").measured().progress_timeouts, ElementsAre(522s));
  EXPECT_THAT(plan_of("ib_write_bw -s 1M -q 4 --timeout 3").measured().progress_timeouts,
              ElementsAre(3s));
}

TEST(Plan, AConflictNamesBothOptions) {
  const std::vector<std::array<std::string, 3>> conflicts{
      {"ib_send_bw -R -c UC", "--rdma_cm", "--connection"},
      {"ib_send_bw -R -c XRC", "--rdma_cm", "--connection"},
      {"ib_send_bw -R -O", "--rdma_cm", "--dualport"},
      {"ib_send_bw -R -g", "--rdma_cm", "--mcg"},
      {"ib_send_bw -R -c UD --reversed", "--rdma_cm", "--reversed"},
      {"ib_send_bw -g -q 2", "--mcg", "--qp"},
      {"ib_send_bw -T 4", "--tos", "--rdma_cm"},
      {"ib_send_bw -X 1", "--vector", "--events"},
      {"ib_write_lat -e", "--events", "--write_with_imm"},
      {"ib_write_bw --report-per-port -D 4", "--report-per-port", "--dualport"},
      {"ib_write_bw --burst_size 4", "--burst_size", "--rate_limit"},
      {"ib_write_bw --rate_limit 7 --rate_limit_type HW", "--rate_limit_type", "--rate_limit must"},
      {"ib_write_bw --rate_limit 5 --rate_limit_type HW -R", "--rate_limit_type", "--rdma_cm"},
      {"ib_send_bw --recv_post_list 7", "--recv_post_list", "--iters"},
      {"ib_send_bw --connectionless", "--connectionless", "--mcg"},
      {"ib_send_bw --pin_cores 1 --numa_node 0", "--pin_cores", "--numa_node"},
      {"ib_send_bw --mmap f --use_cuda 0", "--mmap", "--use_cuda"},
      {"ib_send_bw --use_cuda_dmabuf", "--use_cuda_dmabuf", "needs --use_cuda"},
      {"ib_read_bw --verify --use-null-mr", "--verify", "--use-null-mr"}};
  for (const auto& conflict : conflicts)
    EXPECT_THAT(refusal([&] { return plan_of(conflict[0]); }),
                testing::AllOf(HasSubstr(conflict[1]), HasSubstr(conflict[2])));
}

TEST(Plan, ARateIsHardwaresOnlyWhereThatGivesTheRateThatWasAskedFor) {
  const auto limiter = [](const std::string& options, bool is_ethernet = false) {
    return stream_of("ib_write_bw --rate_limit " + options, {.is_ethernet = is_ethernet})
        .paces.at(0)
        .limiter;
  };
  EXPECT_EQ(limiter("10"), Limiter::hardware);
  EXPECT_EQ(limiter("10", true), Limiter::software);
  EXPECT_EQ(stream_of("ib_read_bw --rate_limit 10").paces.at(0).limiter, Limiter::software);
  for (const char* options :
       {"7", "10 -q 2", "10 -R", "10 --rate_units M", "10 --rate_limit_type SW"})
    EXPECT_EQ(limiter(options), Limiter::software) << options;
}

TEST(Plan, EnhancedReorderNeedsBothSidesAndNoWatchedByte) {
  const Capabilities able{.reorder_depths = {.rc = 1024, .dc = 1024}};
  const auto reorders = [&](const std::string& line, const Capabilities& peer) {
    const Options options = options_of(line);
    return make_plan(options, Side::server, able, make_offer(options, peer))
        .measured()
        .queues.reorders;
  };
  EXPECT_TRUE(reorders("ib_send_bw", able));
  EXPECT_FALSE(reorders("ib_send_bw", {}));
  for (const char* line :
       {"ib_write_lat", "ib_send_bw -c UD", "ib_send_bw -R", "ib_send_bw --no_enhanced_reorder"})
    EXPECT_FALSE(reorders(line, able)) << line;
  EXPECT_THAT(refusal([&] { return reorders("ib_send_bw -r 2000 -D 1", able); }),
              HasSubstr("--no_enhanced_reorder"));
}

}  // namespace
}  // namespace perftest
