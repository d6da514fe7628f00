#include <cmath>

#include "unit/engine/two_ends.h"

namespace perftest {
namespace {

class RoundTrips : public TwoEnds {
 protected:
  RoundTrips() { link.latency = 10us; }

  [[nodiscard]] double median_us() const {
    const Latency& latency = client.result().latency.value();
    return latency.nanoseconds(latency.samples.median()) / 1e3;
  }

  // The standard deviation of the times between the client's posts, over their mean.
  [[nodiscard]] double variation_of_arrivals() {
    Moments times;
    for (std::size_t index = 1; index < sender().posted.size(); ++index)
      times.record((sender().posted[index].first - sender().posted[index - 1].first).count);
    return times.deviation() / times.mean();
  }
};

class OfEachVerb : public RoundTrips,
                   public testing::WithParamInterface<std::pair<const char*, double>> {};

TEST_P(OfEachVerb, TakeThePathsTime) {
  run(std::string(GetParam().first) + " -n 100");
  EXPECT_EQ(client.failure + server.failure, "");
  EXPECT_EQ(sender().posted.size(), 100U);
  EXPECT_NEAR(median_us(), GetParam().second, 0.6);
}

TEST_P(OfEachVerb, NeedOnlyAQueueThatIsBusyAndPolled) {
  link.needs_progress = true;
  link.is_busy = [](Side /*side*/, std::uint64_t tries) { return tries % 3 == 0; };
  run(std::string(GetParam().first) + " -n 100");
  EXPECT_EQ(client.failure + server.failure, "");
  EXPECT_EQ(sender().posted.size(), 100U);
}

// A ping-pong is halved. A read, and any request under load, is a whole round trip.
INSTANTIATE_TEST_SUITE_P(Latencies, OfEachVerb,
                         testing::Values(std::pair("ib_send_lat", 10.0),
                                         std::pair("ib_write_lat", 10.0),
                                         std::pair("ib_write_lat --write_with_imm", 10.0),
                                         std::pair("ib_read_lat", 20.0),
                                         std::pair("ib_atomic_lat", 20.0),
                                         std::pair("ib_send_lat --verify --latency_gap 5", 10.0),
                                         std::pair("ib_send_lat --buffer-size 4K", 10.0),
                                         std::pair("ib_send_lat --load 200k", 20.2),
                                         std::pair("ib_write_lat --load 200k", 20.2)));

TEST_F(RoundTrips, GoOnAfterALostAnswerAndFail) {
  set_fate(Side::server, Fate::dropped, 20);
  run("ib_send_lat -c UD -n 50");
  EXPECT_EQ(client.result().lost, 1U);
  EXPECT_EQ(sender().posted.size(), 50U);
  EXPECT_THAT(client.failure, HasSubstr("lost"));
}

TEST_F(RoundTrips, PauseForTheThinkTimeUnderVerify) {
  run("ib_read_lat --verify --latency_gap 80 -n 100");
  EXPECT_NEAR(client.result().messages_per_second.value(), 1e4, 100);
}

TEST_F(RoundTrips, LeaveEvenlyOnAFixedSchedule) {
  run("ib_read_lat --load 20k -n 500");
  EXPECT_LT(variation_of_arrivals(), 0.01);
}

// An exponential distribution's deviation equals its mean. This bound is over six standard errors.
TEST_F(RoundTrips, LeaveAtExponentialIntervalsOnAPoissonSchedule) {
  run("ib_read_lat --load 100k --arrival poisson -n 4000");
  EXPECT_NEAR(variation_of_arrivals(), 1, 0.15);
  EXPECT_NEAR(client.result().messages_per_second.value(), 1e5, 1.2e4);
}

}  // namespace
}  // namespace perftest
