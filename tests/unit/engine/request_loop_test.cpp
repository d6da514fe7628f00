#include "engine/latency/request_loop.h"

#include <deque>

#include "unit/support.h"

namespace perftest {
namespace {

// A responder that takes 2 us, on a clock that only polling moves.
struct FarEnd {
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

class ScriptedRequests final : public RequestPayload {
 public:
  explicit ScriptedRequests(FarEnd& far_end) : end_(&far_end) {}

  [[nodiscard]] std::uint32_t max_outstanding() const override { return 128; }
  [[nodiscard]] bool is_quiet() const override { return answers_.empty(); }
  double answer_age() override { return 0; }
  bool prepare(std::uint64_t number, Remainder /*remainder*/) override {
    number_ = number;
    return true;
  }

  bool post() override {
    end_->now = end_->now + FarEnd::rate.ticks(end_->posting_takes);
    if (number_ == end_->stalls_generator)
      end_->now = end_->now + FarEnd::rate.ticks(end_->generator_stall);
    if (number_ != end_->drops) answers_.emplace_back(number_, end_->now + FarEnd::rate.ticks(2us));
    return true;
  }

  bool collect(AnswerSink& sink) override {
    const Ticks now = end_->now = end_->now + FarEnd::rate.ticks(1us);
    const bool is_stopped =
        now >= end_->stops_at && now < end_->stops_at + FarEnd::rate.ticks(end_->stops_for);
    if (is_stopped || answers_.empty() || now < answers_.front().second) return false;
    sink.take_answer(answers_.front().first, now);
    answers_.pop_front();
    return true;
  }

 private:
  FarEnd* end_;
  std::uint64_t number_ = 0;
  std::deque<std::pair<std::uint64_t, Ticks>> answers_;
};

class OpenLoop : public testing::Test {
 protected:
  void stall(Duration at, Duration length) {
    far_end.stops_at = FarEnd::origin + FarEnd::rate.ticks(at);
    far_end.stops_for = length;
  }

  Measurement measure(std::optional<double> load, Duration duration) {
    const std::function<Ticks()> read = [this] { return far_end.now; };
    const Clock clock(FarEnd::rate, read);
    const WaitPolicy wait(clock, far_end.stop, false);
    RequestLoop loop({&clock, &wait, &far_end.stop, &far_end.progress, &far_end.series},
                     {.role = {.leads = true},
                      .message = {.operation = Operation::read},
                      .reliable = !far_end.drops,
                      .timing = Timing{.duration = duration},
                      .requests = {.load = load}},
                     std::make_unique<ScriptedRequests>(far_end));
    loop.run({});
    return loop.measurement(loop.counts(), {}).value();
  }

  static double milliseconds(const Measurement& row, std::uint32_t per_million) {
    const Latency& latency = row.latency.value();
    return latency.nanoseconds(latency.samples.at({per_million})) / 1e6;
  }

  FarEnd far_end;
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
