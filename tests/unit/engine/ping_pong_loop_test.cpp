#include "engine/latency/ping_pong_loop.h"

#include <functional>

#include "output/table/figures.h"
#include "unit/support.h"

namespace perftest {
namespace {

// A 4 GHz counter that moves only when the script says so.
struct World {
  static constexpr TickRate rate{4e9};

  // By the message's number, from 0. Nothing is a ping that is lost.
  std::function<std::optional<Duration>(std::uint64_t)> round_trip;
  Ticks now{std::uint64_t{1} << 55U};
  std::uint64_t sent = 0;
  Stop stop;
  Series series{rate};
  Progress progress;
};

template <bool PingPong>
class ScriptedExchange {
 public:
  static constexpr bool is_ping_pong = PingPong;

  ScriptedExchange(World& world, const LoopContext& /*context*/, const StreamConfig& config)
      : world_(&world) {
    if (!config.role.leads) awaited_ = 1us;
  }
  void send() { awaited_ = world_->round_trip(world_->sent++); }
  [[nodiscard]] bool answered() {
    if (awaited_) world_->now = world_->now + World::rate.ticks(*awaited_);
    return awaited_.has_value();
  }
  [[nodiscard]] static bool sent() { return true; }
  static void give_up() {}
  [[nodiscard]] static bool in_sequence() { return true; }

 private:
  World* world_;
  std::optional<Duration> awaited_;
};

class Latencies : public testing::Test {
 protected:
  template <bool PingPong = false>
  Measurement measure(const std::string& line, PeerKind peer = PeerKind::perftest_ng) {
    StreamPlan plan = stream_of(line);
    plan.role.peer = peer;
    const std::function<Ticks()> read = [this] { return world.now; };
    const Clock clock(World::rate, read);
    const WaitPolicy wait(clock, world.stop, false, [this](Duration /*longest*/) {
      world.now = world.now + World::rate.ticks(1ms);
    });
    PingPongLoop<ScriptedExchange<PingPong>> loop(
        world, {&clock, &wait, &world.stop, &world.progress, &world.series},
        stream_config(plan, {}));
    loop.run({});
    loop.drain();
    SideCounts counts = loop.counts();
    counts.partial = world.stop.raised();
    return loop.measurement(counts, {}).value();
  }

  enum Column : std::uint8_t { t_min, t_max, t_typical, t_avg, t_stdev, t_99, t_99_9 };
  static double usec(const Measurement& row, Column column) {
    return latency_columns(row.latency.value(), {}).at(column);
  }

  World world{.round_trip = [](std::uint64_t) { return 1us; }};
};

TEST_F(Latencies, OneStallInAThousandIsTheMaximum) {
  world.round_trip = [](std::uint64_t number) { return number == 500 ? 10'000us : 1us; };
  const Measurement row = measure("ib_read_lat host");
  EXPECT_NEAR(usec(row, t_max), 10'000, 0.001);
  EXPECT_NEAR(usec(row, t_typical), 1, 0.001);
  EXPECT_NEAR(usec(row, t_avg), (899 + 10'000) / 900.0, 0.001);
}

TEST_F(Latencies, AStallInTheLastSampleCountsToo) {
  world.round_trip = [](std::uint64_t number) { return number == 999 ? 10'000us : 1us; };
  EXPECT_NEAR(usec(measure("ib_read_lat host"), t_max), 10'000, 0.001);
}

TEST_F(Latencies, JitterBelowAMicrosecondIsInTheDeviation) {
  world.round_trip = [](std::uint64_t number) { return number % 2 == 0 ? 1000ns : 1400ns; };
  EXPECT_NEAR(usec(measure("ib_read_lat host"), t_stdev), 0.2, 0.001);
}

TEST_F(Latencies, APingPongIsHalved) {
  EXPECT_NEAR(usec(measure<true>("ib_send_lat host"), t_avg), 0.5, 0.001);
}

TEST_F(Latencies, SixtyHoursOverflowNothing) {
  world.round_trip = [](std::uint64_t number) { return number % 2 == 0 ? 1s : 3s; };
  const Measurement row = measure("ib_read_lat -D 216000 -f 0 host");
  EXPECT_EQ(row.messages, 108'000U);
  EXPECT_DOUBLE_EQ(row.seconds.value(), 216'000);
  EXPECT_DOUBLE_EQ(usec(row, t_avg), 2e6);
  EXPECT_DOUBLE_EQ(usec(row, t_stdev), 1e6);
  EXPECT_DOUBLE_EQ(row.messages_per_second.value(), 0.5);
}

TEST_F(Latencies, ExactlyTheCountIsSentAndTheFirstAreLeftOutByPosition) {
  world.round_trip = [](std::uint64_t number) { return number < 100 ? 50us : 1us; };
  const Measurement row = measure("ib_read_lat -n 5000 host");
  EXPECT_EQ(world.sent, 5000U);
  EXPECT_EQ(row.messages, 5000U);
  EXPECT_EQ(row.latency.value().samples.count(), 4900U);
  EXPECT_NEAR(usec(row, t_max), 1, 0.001);
}

TEST_F(Latencies, AWarmUpAddsTraffic) {
  const Measurement row = measure("ib_read_lat -n 50 --warm-up 7 host");
  EXPECT_EQ(world.sent, 57U);
  EXPECT_EQ(row.messages, 50U);
  EXPECT_EQ(row.latency.value().samples.count(), 50U);
}

TEST_F(Latencies, AResponderAnswersEveryPingAndHasOneSampleFewer) {
  const Measurement row = measure<true>("ib_send_lat -n 50 --warm-up 0");
  EXPECT_EQ(world.sent, 50U);
  EXPECT_EQ(row.messages, 50U);
  EXPECT_EQ(row.latency.value().samples.count(), 49U);
}

TEST_F(Latencies, KeptSamplesAreThoseOfTheRowInOrder) {
  world.round_trip = [](std::uint64_t number) { return std::chrono::seconds(10 - number); };
  const Measurement row = measure("ib_read_lat -n 10 -U host");
  ASSERT_EQ(row.latency.value().kept.size(), 9U);
  EXPECT_EQ(row.latency.value().kept.front(), 36'000'000'000U);
  EXPECT_EQ(row.latency.value().kept.back(), 4'000'000'000U);
}

TEST_F(Latencies, MarginsAreNotMeasured) {
  world.round_trip = [](std::uint64_t number) {
    return number < 4 || number >= 20 ? 250ms : 125ms;
  };
  const Measurement row = measure("ib_read_lat -D 4 host");
  EXPECT_EQ(row.messages, 16U);
  EXPECT_DOUBLE_EQ(usec(row, t_max), 125'000);
}

TEST_F(Latencies, AStallThatBeginsInTheMarginIsMeasured) {
  world.round_trip = [](std::uint64_t number) { return number == 900 ? 1500ms : 1ms; };
  const Measurement row = measure("ib_read_lat -D 4 host");
  EXPECT_DOUBLE_EQ(usec(row, t_max), 1.5e6);
  EXPECT_NEAR(row.seconds.value(), 2.1, 1e-6);
}

TEST_F(Latencies, ALostPingIsCountedAfter100msAndGivesNoSample) {
  world.round_trip = [](std::uint64_t number) {
    return number == 20 ? std::nullopt : std::optional(1us);
  };
  const Ticks start = world.now;
  const Measurement row = measure<true>("ib_send_lat -c UD -n 50 --warm-up 0 host");
  EXPECT_EQ(row.lost, 1U);
  EXPECT_EQ(row.messages, 50U);
  EXPECT_EQ(row.latency.value().samples.count(), 49U);
  EXPECT_NEAR(usec(row, t_max), 0.5, 0.001);
  EXPECT_NEAR(World::rate.seconds(world.now - start), 0.101, 0.002);
}

TEST_F(Latencies, ASlowPathGetsTenOfItsRoundTrips) {
  world.round_trip = [](std::uint64_t number) {
    return number == 4 ? std::nullopt : std::optional(50ms);
  };
  const Ticks start = world.now;
  EXPECT_EQ(measure<true>("ib_send_lat -c UD -n 5 host").lost, 1U);
  EXPECT_NEAR(World::rate.seconds(world.now - start), 0.701, 0.002);
}

TEST_F(Latencies, AgainstPerftestALostPingEndsTheRun) {
  world.round_trip = [](std::uint64_t number) {
    return number == 20 ? std::nullopt : std::optional(1us);
  };
  EXPECT_THAT(refusal([&] { measure<true>("ib_send_lat -c UD host", PeerKind::perftest); }),
              HasSubstr("a ping was lost"));
}

TEST_F(Latencies, AStopKeepsWhatWasMeasured) {
  world.round_trip = [&](std::uint64_t number) {
    if (number == 299) world.stop.raise(Error("enough"));
    return 1us;
  };
  const Measurement row = measure("ib_read_lat host");
  EXPECT_TRUE(row.partial);
  EXPECT_EQ(row.messages, 300U);
  EXPECT_EQ(row.latency.value().samples.count(), 200U);
}

TEST_F(Latencies, AStopWithinTheWarmUpKeepsThat) {
  world.round_trip = [&](std::uint64_t number) {
    if (number == 9) world.stop.raise(Error("enough"));
    return 1us;
  };
  EXPECT_EQ(measure("ib_read_lat host").latency.value().samples.count(), 10U);
}

}  // namespace
}  // namespace perftest
