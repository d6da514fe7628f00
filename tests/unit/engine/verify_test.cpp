#include <fmt/format.h>

#include "unit/engine/two_ends.h"

namespace perftest {
namespace {

class VerifiedRounds : public TwoEnds, public testing::WithParamInterface<const char*> {
 protected:
  void run_verified() { run(fmt::format("{} --verify -n 2400", GetParam())); }
  [[nodiscard]] std::string failures() const { return client.failure + server.failure; }
};

TEST_P(VerifiedRounds, PassOnASoundLink) {
  run_verified();
  EXPECT_EQ(failures(), "");
  EXPECT_EQ(client.result().messages, 2400 * client.plan.workload.qps);
  EXPECT_EQ(receiver().found_no_receive, 0U);
}

TEST_P(VerifiedRounds, PassOnALinkThatIsOftenBusy) {
  link.is_busy = [](Side /*side*/, std::uint64_t tries) { return tries % 11 < 2; };
  run_verified();
  EXPECT_EQ(failures(), "");
}

// By then every slot has been used, so stale data could pass for it.
TEST_P(VerifiedRounds, CatchAFlippedBit) {
  set_fate(Side::client, Fate::corrupted, 2000);
  run_verified();
  EXPECT_THAT(failures(), HasSubstr("--verify failed on message"));
}

INSTANTIATE_TEST_SUITE_P(
    EveryShape, VerifiedRounds,
    testing::Values("ib_send_bw -s 100", "ib_write_bw -s 100", "ib_read_bw -s 100", "ib_atomic_bw",
                    "ib_atomic_bw -A CMP_AND_SWAP -q 2", "ib_write_bw -s 9 -b -q 2 -l 8",
                    "ib_read_bw -s 9 -b", "ib_write_bw -s 9 --write_with_imm -c XRC",
                    "ib_send_bw -s 9 -c UD", "ib_send_bw -s 9 --recv_post_list 48",
                    "ib_send_bw -s 9 --buffer-size 200K --buffer-order random",
                    "ib_write_bw -s 9 --buffer-size 100K --buffer-order random",
                    "ib_read_bw -s 9 --rate_limit 1000000 --rate_units p", "ib_send_lat -s 9",
                    "ib_write_lat -s 9 --buffer-size 1K", "ib_read_lat -s 9 --buffer-size 1K",
                    "ib_atomic_lat --latency_gap 1", "ib_atomic_lat --buffer-size 1000 --load 1M",
                    "ib_atomic_bw -A CMP_AND_SWAP --buffer-size 3K --buffer-order random",
                    "ib_write_lat -s 9 -c UC --buffer-size 1000",
                    "ib_send_lat -s 9 --load 1M --recv_post_list 8"));

using Verification = TwoEnds;

TEST_F(Verification, CarriesItsCreditsOnTheDataPathOfRc) {
  run("ib_write_bw --verify -n 5000 -s 8");
  EXPECT_GT(receiver().counter_writes, 0U);
  EXPECT_LT(receiver().counter_writes + sender().counter_writes, 5000U / 10);
  EXPECT_EQ(server.progress.credits(), Credits{});
}

TEST_F(Verification, KeepsItsCreditsApartFromRoundToRound) {
  run("ib_read_bw --verify -D 0.002 -f 0 -q 2 --sizes 8,64,256");
  EXPECT_EQ(client.failure + server.failure, "");
  EXPECT_EQ(client.results.size(), 3U);
}

TEST_F(Verification, NamesAWriteThatCompletedAndNeverArrived) {
  set_fate(Side::client, Fate::dropped, 1500);
  run("ib_write_bw --verify -n 3000 -s 64");
  EXPECT_THAT(server.failure, HasSubstr("message 1500 of queue pair 0"));
}

TEST_F(Verification, NamesTheLastSendIfItNeverArrived) {
  set_fate(Side::client, Fate::dropped, 99);
  run("ib_send_bw --verify -n 100 -s 64");
  EXPECT_THAT(server.failure, HasSubstr("message 99 of queue pair 0"));
}

TEST_F(Verification, CountsALostDatagramAsLostAndNotAsCorrupt) {
  set_fate(Side::client, Fate::dropped, 1500);
  run("ib_send_bw -c UD --verify -n 3000 -s 64");
  EXPECT_EQ(client.result().lost, 1U);
  EXPECT_THAT(server.failure, HasSubstr("1 message was lost"));
}

TEST_F(Verification, CatchesADatagramThatCameTwice) {
  set_fate(Side::client, Fate::duplicated, 50);
  run("ib_send_bw -c UD --verify -n 100 -s 64");
  EXPECT_THAT(server.failure, HasSubstr("--verify failed on message 50"));
}

}  // namespace
}  // namespace perftest
