#include "cluster/pair_end.h"

#include <fmt/format.h>

#include <memory>
#include <random>

#include "parameters/defaults.h"
#include "run/run.h"

namespace perftest {
namespace {

class Timekeeper final : public Observer {
 public:
  Timekeeper(StartLine& line, std::atomic<Stage>& stage) : line_(&line), stage_(&stage) {}
  Timekeeper(const Timekeeper&) = delete;
  Timekeeper& operator=(const Timekeeper&) = delete;
  ~Timekeeper() override { arrive(); }

  void connected(const Setup& /*setup*/) override {
    *stage_ = Stage::connected;
    arrive();
    std::shared_future(line_->signal).wait();
  }

  void measured(Row&& row) override {
    result.lost = row.lost.value_or(0);
    result.offered_messages = row.offered_messages;
    if (row.partial) return;
    result.seconds = row.seconds.value_or(0);
    if (row.latency)
      result.figure = row.latency->nanoseconds(row.latency->gaps.median());
    else if (row.messages_per_second)
      result.figure = row.bits(*row.messages_per_second);
  }

  void judged(const Verdict& /*verdict*/) override { *stage_ = Stage::judged; }

  PairResult result;

 private:
  void arrive() {
    if (!std::exchange(has_arrived_, true)) line_->arrivals.count_down();
  }

  StartLine* line_;
  std::atomic<Stage>* stage_;
  bool has_arrived_ = false;
};

}  // namespace

PairEnd::PairEnd(Request request, Side side)
    : request_(std::move(request)),
      side_(side),
      control_{.timeout = request_.timeout.value_or(defaults::timeout),
               .source = request_.source_address,
               .ipv6 = request_.ipv6_control} {
  if (side == Side::client) return;
  request_.requirements.clear();
  request_.least_bandwidth = request_.least_mpps = std::nullopt;
  try {
    door_.emplace(control_);
  } catch (const Error& problem) {
    closed_ = problem;
  }
}

Invitation PairEnd::invite() const {
  if (!door_) return {};
  std::random_device entropy;
  return {door_->port(),
          fmt::format("{:08x}{:08x}{:08x}{:08x}", entropy(), entropy(), entropy(), entropy())};
}

void PairEnd::share(Stop* stop) {
  const std::scoped_lock lock(mutex_);
  stop_ = stop;
}

void PairEnd::stop(const Error& reason) {
  const std::scoped_lock lock(mutex_);
  if (stop_ != nullptr) stop_->raise(reason);
}

bool PairEnd::is_ending() const {
  const std::scoped_lock lock(mutex_);
  return stage_ == Stage::judged || (stop_ != nullptr && stop_->raised());
}

PairResult PairEnd::run(const std::string& server, const Invitation& invitation,
                        StartLine& line) noexcept {
  Timekeeper keeper(line, stage_);
  try {
    if (closed_) throw Error(*closed_);
    if (invitation.port == 0) return {};  // the server says why
    Watchdog watchdog;
    share(&watchdog.stop());
    const auto withdraw = [](PairEnd* end) { end->share(nullptr); };
    const std::unique_ptr<PairEnd, decltype(withdraw)> sharing(this, withdraw);
    const Conversation conversation{.side = side_,
                                    .timeout = control_.timeout,
                                    .stop = &watchdog.stop(),
                                    .pulses = &watchdog.pulses()};
    std::unique_ptr<Dialect> met;
    if (side_ == Side::client) {
      request_.host = control_.host = server;
      control_.tcp_port = invitation.port;
      Channel channel = dial(control_, watchdog.stop());
      channel.write(invitation.password, watchdog.stop(), control_.timeout);
      met = greet_server(std::move(channel), conversation);
    } else {
      auto caller = await_client(*door_, watchdog.stop(), steady_now() + control_.timeout,
                                 invitation.password);
      if (!caller) throw Error("the client did not come");
      met = answer_client(std::move(caller->channel), caller->greeting, conversation);
    }
    open_and_run(request_, side_, std::nullopt, watchdog.watch(std::move(met)), watchdog, keeper);
  } catch (const std::exception& problem) {
    keeper.result.failure = as_error(problem).what();
  }
  return keeper.result;
}

}  // namespace perftest
