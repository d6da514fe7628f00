#include "loops/request_loop.h"

#include <deque>

#include "unit/support.h"

namespace perftest {
namespace {

// A responder that takes 2 us, on a clock that only polling moves.
struct Responder {
  static constexpr TickRate rate{1e9};
  static constexpr Ticks origin{std::uint64_t{1} << 50U};

  Ticks now = origin;
  Ticks stops_at = Ticks::never();
  Duration stops_for{};
  Duration posting_takes{};
  std::optional<std::uint64_t> drops;
  std::optional<std::uint64_t> stalls_generator;
  Duration generator_stall = 400ms;
  Stop stop;
  Series series{rate};
  Progress progress;
};

Responder* responder = nullptr;  // NOLINT(*-avoid-non-const-global-variables)

struct ResponderClock {
  [[nodiscard]] static Ticks now() { return responder->now; }
  [[nodiscard]] static TickRate rate() { return Responder::rate; }
};

struct NeverIdle {
  [[nodiscard]] static std::uint32_t polls() { return 1; }
  static void rest(Ticks /*since*/) {}
};

class ScriptedRequests {
 public:
  static constexpr std::uint64_t closing = 0;

  ScriptedRequests(const LoopContext& /*bench*/, const StreamConfig& /*round*/) {}
  static std::optional<std::uint64_t> open() { return 0; }
  static std::size_t window() { return 128; }
  static bool prepare(std::uint64_t /*number*/) { return true; }
  void post(std::uint64_t number, std::uint64_t /*left*/) {
    responder->now = responder->now + Responder::rate.ticks(responder->posting_takes);
    if (number == responder->stalls_generator)
      responder->now = responder->now + Responder::rate.ticks(responder->generator_stall);
    if (number != responder->drops)
      answers_.emplace_back(number, responder->now + Responder::rate.ticks(2us));
  }
  bool collect(const auto& answered) {
    const Ticks now = responder->now = responder->now + Responder::rate.ticks(1us);
    const bool is_stopped = now >= responder->stops_at &&
                            now < responder->stops_at + Responder::rate.ticks(responder->stops_for);
    if (is_stopped || answers_.empty() || now < answers_.front().second) return false;
    answered(answers_.front().first);
    answers_.pop_front();
    return true;
  }
  static bool may_reprobe(std::uint64_t /*requests*/) { return false; }
  static void reprobe() {}
  static void lost(std::uint64_t /*number*/, Ticks /*now*/) {}
  static void sampled(std::uint64_t /*number*/, Ticks /*sample*/) {}
  static void add_to(SideCounts& /*tally*/) {}
  static void add_to(Measurement& /*row*/, const SideCounts& /*local*/,
                     const SideCounts& /*remote*/) {}
  [[nodiscard]] bool is_quiet() const { return answers_.empty(); }

 private:
  std::deque<std::pair<std::uint64_t, Ticks>> answers_;
};

class OpenLoop : public testing::Test {
 protected:
  void SetUp() override { responder = &far_end; }

  void stall(Duration at, Duration length) {
    far_end.stops_at = Responder::origin + Responder::rate.ticks(at);
    far_end.stops_for = length;
  }

  Measurement measure(std::optional<double> load, Duration duration) {
    const StreamConfig round{.role = {.leads = true},
                             .message = {.operation = Operation::read},
                             .reliable = !far_end.drops,
                             .timing = Timing{.duration = duration},
                             .load = load};
    const NeverIdle idle;
    RequestLoop<ScriptedRequests, ResponderClock, NeverIdle> loop(
        {.stop = &far_end.stop, .progress = &far_end.progress, .series = &far_end.series}, round,
        {}, idle);
    loop.lead({});
    return loop.row(loop.side_counts(), {}).value();
  }

  static double milliseconds(const Measurement& row, std::uint32_t per_million) {
    const Latency& latency = row.latency.value();
    return latency.nanoseconds(latency.samples.at({per_million})) / 1e6;
  }

  Responder far_end;
};

TEST_F(OpenLoop, AStallCountsForEveryRequestThatWasDueInIt) {
  stall(2s, 400ms);
  const Measurement row = measure(10'000, 4s);
  EXPECT_EQ(row.messages, 40'000U);
  EXPECT_NEAR(milliseconds(row, 990'000), 360, 2);
  EXPECT_LT(milliseconds(row, 500'000), 0.004);
  EXPECT_NEAR(row.messages_per_second.value(), 10'000, 1);
  EXPECT_GT(row.load.value().held, 3800U);
  EXPECT_LT(row.load.value().late, 100U);
}

TEST_F(OpenLoop, AClosedLoopHasTheSameStallInItsMaximumAlone) {
  stall(200ms, 400ms);
  const Measurement row = measure(std::nullopt, 1s);
  EXPECT_NEAR(milliseconds(row, 1'000'000), 400, 1);
  EXPECT_LT(milliseconds(row, 999'990), 0.01);
}

TEST_F(OpenLoop, AStallAcrossTheEndCountsToo) {
  stall(900ms, 400ms);
  const Measurement row = measure(10'000, 1s);
  EXPECT_EQ(row.messages, 10'000U);
  EXPECT_NEAR(milliseconds(row, 990'000), 390, 2);
}

TEST_F(OpenLoop, RequestsThatNeverLeftAreLostAndLowerTheRate) {
  far_end.stalls_generator = 2500;
  far_end.generator_stall = 3s;
  const Measurement row = measure(10'000, 1s);
  EXPECT_NEAR(static_cast<double>(row.load.value().unsent), 7500, 2);
  EXPECT_EQ(row.lost, row.load.value().unsent);
  EXPECT_LT(row.messages_per_second.value(), 2501);
}

TEST_F(OpenLoop, APauseOfBothEndsLosesNoRequest) {
  far_end.stalls_generator = 1000;
  stall(100ms, 410ms);
  EXPECT_EQ(measure(10'000, 1s).lost, 0U);
}

TEST_F(OpenLoop, ALostRequestDelaysNoOther) {
  far_end.drops = 500;
  const Measurement row = measure(10'000, 500ms);
  EXPECT_EQ(row.lost, 1U);
  EXPECT_LT(milliseconds(row, 1'000'000), 0.01);
}

TEST_F(OpenLoop, ABacklogOfTheGeneratorsIsItsOwnThoughItFillsTheQueue) {
  far_end.stalls_generator = 1000;
  stall(500ms, 1ms);
  const Measurement row = measure(10'000, 1s);
  EXPECT_GT(row.load.value().late, 3900U);
  EXPECT_LT(row.load.value().held, 100U);
}

TEST_F(OpenLoop, ASlowGeneratorIsToldFromAFullQueue) {
  far_end.posting_takes = 199us;
  const Measurement row = measure(10'000, 500ms);
  EXPECT_NEAR(row.messages_per_second.value(), 5000, 10);
  EXPECT_EQ(row.load.value().held, 0U);
  EXPECT_GT(row.load.value().late, 4900U);
}

}  // namespace
}  // namespace perftest
