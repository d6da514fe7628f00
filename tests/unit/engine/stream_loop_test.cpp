#include <algorithm>
#include <set>

#include "result/merge.h"
#include "unit/engine/two_ends.h"

namespace perftest {
namespace {

using testing::IsEmpty;

class Streams : public TwoEnds {
 protected:
  // The offsets in the first QP's buffer that the client's messages were sent from.
  std::vector<std::uint64_t> offsets() {
    std::vector<std::uint64_t> each;
    for (const auto& [time, message] : sender().posted)
      each.push_back(message.op.local - address_of(sender().qps.front().send_buf.data()));
    return each;
  }
};

TEST_F(Streams, PostExactlyTheCountOnEachQpAndMeasureTheLinksRate) {
  link.per_message = 1us;
  run("ib_write_bw -q 3 -n 1050 -s 64");
  EXPECT_THAT(client.failure, IsEmpty());
  EXPECT_EQ(sender().posted.size(), 3150U);
  EXPECT_THAT(client.counts.sent.value().by_qp, ElementsAre(1050, 1050, 1050));
  EXPECT_EQ(sender().completions, 3U * 11);
  EXPECT_EQ(sender().most_in_flight, 128U);
  EXPECT_NEAR(client.result().messages_per_second.value(), 1e6, 1e3);
}

TEST_F(Streams, ShareADoorbellInAList) {
  run("ib_send_bw -l 16 -Q 4 -n 320 -s 8 --recv_post_list 32 -r 64");
  EXPECT_EQ(sender().doorbells, 20U);
  EXPECT_EQ(sender().completions, 80U);
  EXPECT_EQ(receiver().receive_lists, 10U);
  EXPECT_EQ(server.result().messages, 320U);
}

TEST_F(Streams, MeasureATimedRoundBetweenItsMargins) {
  link.per_message = 1ms;
  run("ib_write_bw -D 4 -f 1 -Q 1");
  EXPECT_NEAR(client.result().seconds.value(), 2, 0.002);
  EXPECT_NEAR(static_cast<double>(client.result().messages), 2000, 2);
}

TEST_F(Streams, LeaveNothingInFlightBetweenTimedRounds) {
  link.per_message = 100us;
  run("ib_send_bw -D 0.1 -f 0 --sizes 8,16,32");
  EXPECT_THAT(server.failure, IsEmpty());
  EXPECT_EQ(server.results.size(), 3U);
  EXPECT_EQ(sender().qps.front().in_flight, 0U);
}

TEST_F(Streams, KeepToARateLimitInBursts) {
  run("ib_write_bw -n 1000 --rate_limit 10000 --rate_units p --burst_size 10");
  EXPECT_NEAR(client.result().messages_per_second.value(), 10'000, 1);
  const auto at = [&](std::size_t number) {
    return ScriptedTime::rate.seconds(sender().posted.at(number).first - sender().posted[0].first);
  };
  EXPECT_LT(at(9), 1e-5);
  EXPECT_NEAR(at(10), 0.001, 1e-5);
  EXPECT_NEAR(at(990), 0.099, 1e-5);
}

TEST_F(Streams, AddUpBothDirections) {
  link.per_message = 1us;
  run("ib_send_bw -b -n 2000 -s 8");
  EXPECT_NEAR(client.result().messages_per_second.value(), 2e6, 1e4);
  EXPECT_TRUE(server.result().both_directions);
}

TEST_F(Streams, CountEveryDroppedDatagramAndFail) {
  set_fate(Side::client, Fate::dropped, [](std::uint64_t number) { return number % 100 == 7; });
  run("ib_send_bw -c UD -n 1000 -s 8");
  EXPECT_EQ(client.result().lost, 10U);
  EXPECT_EQ(server.result().lost, 10U);
  EXPECT_THAT(client.failure, HasSubstr("10 messages were lost"));
}

TEST_F(Streams, NeverOverrunAShallowReceiveQueue) {
  run("ib_send_bw -c UD -n 2000 -s 8 -r 16");
  EXPECT_EQ(receiver().found_no_receive, 0U);
  EXPECT_EQ(client.result().lost, 0U);
  EXPECT_THAT(client.failure, IsEmpty());
}

TEST_F(Streams, SayWhenAnUnreliablePathDied) {
  link.per_message = 1ms;
  set_fate(Side::client, Fate::dropped, [](std::uint64_t number) { return number >= 500; });
  run("ib_send_bw -c UD -D 2 -f 0 -s 8 -Q 1");
  EXPECT_NEAR(client.result().stopped_at.value(), 0.5, 0.03);
  EXPECT_THAT(client.failure, testing::Not(IsEmpty()));
}

TEST_F(Streams, KeepWithinTheReceiveQueueOnIwarp) {
  capabilities.is_iwarp = true;
  run("ib_send_bw -R -b -q 2 -n 1000 -s 8 -r 12");
  EXPECT_THAT(client.failure, IsEmpty());
  EXPECT_EQ(receiver().found_no_receive + sender().found_no_receive, 0U);
  EXPECT_EQ(receiver().counter_writes, 2U * 1000 / 4);
}

TEST_F(Streams, TryAgainWhenTheQueueIsBusy) {
  link.is_busy = [](Side /*side*/, std::uint64_t tries) { return tries % 7 < 2; };
  run("ib_send_bw -q 2 -l 8 -t 8 -n 400 --sizes 8,64");
  EXPECT_THAT(server.failure, IsEmpty());
  EXPECT_EQ(sender().posted.size(), 1600U);
  EXPECT_EQ(sender().most_in_flight, 8U);
}

TEST_F(Streams, TryASingleMessageAgainWhenTheQueueIsBusy) {
  link.is_busy = [](Side /*side*/, std::uint64_t tries) { return tries % 5 == 0; };
  run("ib_write_bw -n 333 -s 8 -Q 10");
  EXPECT_EQ(sender().posted.size(), 333U);
  EXPECT_EQ(sender().completions, 34U);
  EXPECT_EQ(offsets().at(332), 332U % 64 * 64);
}

TEST_F(Streams, PollAtATargetThatNeedsIt) {
  link.needs_progress = true;
  run("ib_read_bw -n 200 -s 8");
  EXPECT_THAT(client.failure, IsEmpty());
  EXPECT_EQ(client.result().messages, 200U);
}

TEST_F(Streams, WalkThroughAllOfABufferInOrder) {
  run("ib_write_bw --buffer-size 64K -s 1K -n 128");
  for (std::uint64_t number = 0; number < 128; ++number)
    ASSERT_EQ(offsets().at(number), number % 64 * 1024);
}

TEST_F(Streams, WalkThroughAllOfABufferAtRandom) {
  run("ib_read_bw --buffer-size 100K --buffer-order random -s 1K -l 4 -n 100");
  const std::vector<std::uint64_t> used = offsets();
  EXPECT_FALSE(std::ranges::is_sorted(used));
  EXPECT_EQ(std::set(used.begin(), used.end()).size(), 100U);
  EXPECT_EQ(std::ranges::max(used), 99U * 1024);
}

TEST_F(Streams, ThatAreVerifiedUseExactlyTheirBuffer) {
  run("ib_atomic_bw --verify --buffer-size 4K -n 500");
  EXPECT_EQ(client.failure + server.failure, "");
  std::set<std::uint64_t> targets;
  for (const auto& [time, message] : sender().posted) targets.insert(message.op.remote);
  EXPECT_EQ(targets.size(), 4096U / 64);
}

// The second thread starts as the first ends, so their rates must not be added.
TEST_F(Streams, OfSeveralThreadsAreMergedOverOneSpan) {
  link.per_message = 1us;
  run("ib_write_bw -n 1000 -s 8");
  SideCounts later = client.counts;
  MeasuredSpan& span = later.sent.value().span.value();
  span.opened_at += span.seconds;
  const Measurement sum = merge_measurements({client.result(), client.result()}, BandwidthRules{},
                                             merge_counts({client.counts, later}), {})
                              .value();
  EXPECT_EQ(sum.messages, 2000U);
  EXPECT_NEAR(sum.messages_per_second.value(), 1e6, 1e4);
}

}  // namespace
}  // namespace perftest
