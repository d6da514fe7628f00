#include <map>
#include <set>

#include "unit/support.h"

namespace perftest {
namespace {

// As tcp is in libfabric 1.17: it has MSG itself, and RDM only under rxm.
Capabilities layered_provider() {
  using enum FabricFeature;
  const std::set all{
      tagged,      rma, atomics, cq_data, inject_complete, transmit_complete, delivery_complete,
      atomic_order};
  return {.device = "ofi:tcp",
          .provider = "tcp",
          .endpoints = {{.type = Transport::rdm, .provider = "tcp;ofi_rxm", .features = all},
                        {.type = Transport::msg,
                         .provider = "tcp",
                         .features = {rma, cq_data, inject_complete, transmit_complete},
                         .inject_bytes = 128}}};
}

StreamPlan over_tcp(const std::string& line, const Capabilities& provider = layered_provider()) {
  return stream_of(line + " -d ofi:tcp", provider);
}

std::string refusal_over_tcp(const std::string& line) {
  return refusal([&] { over_tcp(line); });
}

TEST(FabricPlan, UsesAUtilityProviderOnlyForATypeThatIsAskedFor) {
  EXPECT_EQ(over_tcp("ib_send_bw").workload.transport, Transport::msg);
  EXPECT_EQ(over_tcp("ib_send_bw").fabric.value().agreed.provider, "tcp");
  EXPECT_EQ(over_tcp("ib_send_bw -c rdm").fabric.value().agreed.provider, "tcp;ofi_rxm");
  EXPECT_THAT(refusal_over_tcp("ib_send_bw -c DGRAM"), HasSubstr("ofi:tcp lacks FI_EP_DGRAM"));
}

TEST(FabricPlan, NamesWhatTheProviderLacks) {
  EXPECT_THAT(refusal_over_tcp("ib_atomic_bw"), HasSubstr("lack FI_ATOMIC"));
  EXPECT_THAT(refusal_over_tcp("ib_send_lat --tagged"), HasSubstr("lack FI_TAGGED"));
  EXPECT_THAT(refusal_over_tcp("ib_write_bw --use_cuda 0"), HasSubstr("lack FI_HMEM"));
  EXPECT_THAT(refusal_over_tcp("ib_write_bw --completion delivery"),
              HasSubstr("lack FI_DELIVERY_COMPLETE"));
}

TEST(FabricPlan, KeepsEachApisOptionsToItself) {
  for (const std::string option : {"--mtu 1024", "--gid-index 1", "--rdma_cm", "--use-srq", "--odp",
                                   "--sl 1", "--outs 4", "--qp-timeout 9"})
    EXPECT_THAT(refusal_over_tcp((option == "--outs 4" ? "ib_read_bw " : "ib_send_bw ") + option),
                testing::AllOf(HasSubstr(option.substr(0, option.find(' '))),
                               HasSubstr("only for verbs devices")));
  EXPECT_THAT(refusal_over_tcp("ib_send_bw -c UD"), HasSubstr("only for verbs devices"));
  for (const std::string option : {"--tagged", "--completion inject", "-c MSG"})
    EXPECT_THAT(refusal([&] { plan_of("ib_send_bw " + option); }), HasSubstr("only for libfabric"));
}

TEST(FabricPlan, InjectsByDefaultUnlessALevelIsGiven) {
  EXPECT_EQ(over_tcp("ib_send_lat").queues.inline_bytes, 128U);
  EXPECT_EQ(over_tcp("ib_send_lat --completion transmit").queues.inline_bytes, 0U);
  EXPECT_EQ(over_tcp("ib_send_lat").fabric.value().completion, CompletionLevel::transmit);
}

TEST(FabricPlan, GroupsOnlyMessagesWhoseCompletionShowsNothing) {
  const std::map<std::string, std::uint32_t> moderations{
      {"ib_write_bw -s 128", 32},
      {"ib_write_bw -s 129", 1},
      {"ib_read_bw -s 8", 1},
      {"ib_write_bw -s 1K --completion inject", 32},
      {"ib_write_bw -s 32K --completion inject", 4},
      {"ib_write_bw -s 1M --completion inject", 2}};
  for (const auto& [line, moderation] : moderations)
    EXPECT_THAT(over_tcp(line).queues.cq_moderation, ElementsAre(moderation)) << line;
  EXPECT_THAT(refusal_over_tcp("ib_write_bw --completion inject -Q 1"), HasSubstr("above 1"));
}

TEST(FabricPlan, SendsOneAtomicAtATimeWhereMoreWouldGoWrong) {
  EXPECT_GT(over_tcp("ib_atomic_bw -c RDM --verify").queues.send_depth, 1U);
  Capabilities unordered = layered_provider();
  unordered.endpoints.front().features.erase(FabricFeature::atomic_order);
  EXPECT_EQ(over_tcp("ib_atomic_bw -c RDM", unordered).queues.send_depth, 128U);
  EXPECT_EQ(over_tcp("ib_atomic_bw -c RDM --verify", unordered).queues.send_depth, 1U);
  unordered.endpoints.front().overlaps_atomics = false;
  EXPECT_THAT(plan_of("ib_atomic_bw -c RDM -d ofi:tcp", unordered).changes,
              ElementsAre(HasSubstr("--tx-depth 128 becomes 1")));
}

}  // namespace
}  // namespace perftest
