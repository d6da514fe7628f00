#include "commands/cluster/pair_end.h"

#include <fmt/format.h>

#include <memory>
#include <random>

#include "run/run.h"
#include "workload/defaults.h"

namespace perftest {
namespace {

class BarrierObserver final : public Observer {
 public:
  BarrierObserver(Barrier& line, std::atomic<Stage>& stage) : line_(&line), stage_(&stage) {}
  ~BarrierObserver() override { arrive(); }

  void connected(const Setup& /*setup*/) override {
    *stage_ = Stage::connected;
    arrive();
    std::shared_future(line_->signal).wait();
  }

  void measured(Measurement&& row) override {
    result.lost = row.lost.value_or(0);
    result.offered_messages = row.offered_messages;
    if (row.partial) return;
    result.seconds = row.seconds.value_or(0);
    if (row.latency)
      result.figure = row.latency->nanoseconds(row.latency->samples.median());
    else if (row.messages_per_second)
      result.figure = row.bits(*row.messages_per_second);
  }

  void judged(const Verdict& /*verdict*/) override { *stage_ = Stage::judged; }

  PairResult result;

 private:
  void arrive() {
    if (!std::exchange(has_arrived_, true)) line_->arrivals.count_down();
  }

  Barrier* line_;
  std::atomic<Stage>* stage_;
  bool has_arrived_ = false;
};

}  // namespace

PairEnd::PairEnd(Options options, Side side)
    : options_(std::move(options)),
      side_(side),
      control_{.timeout = options_.timeout.value_or(defaults::timeout),
               .source = options_.source_address,
               .ipv6 = options_.ipv6_control} {
  if (side == Side::client) return;
  options_.requirements.clear();
  options_.least_bandwidth = options_.least_mpps = std::nullopt;
  try {
    listener_.emplace(control_);
  } catch (const Error& problem) {
    closed_ = problem;
  }
}

ServerTicket PairEnd::ticket_for_client() const {
  if (!listener_) return {};
  std::random_device entropy;
  return {listener_->port(),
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

PairResult PairEnd::run(const std::string& server, const ServerTicket& ticket,
                        Barrier& line) noexcept {
  BarrierObserver keeper(line, stage_);
  try {
    if (closed_) throw Error(*closed_);
    if (ticket.port == 0) return {};  // The server reports why it cannot listen.
    Watchdog watchdog;
    share(&watchdog.stop());
    const auto withdraw = [](PairEnd* end) { end->share(nullptr); };
    const std::unique_ptr<PairEnd, decltype(withdraw)> sharing(this, withdraw);
    const ControlContext control_context = watchdog.control_context(side_, control_.timeout);
    std::unique_ptr<ControlProtocol> met;
    if (side_ == Side::client) {
      options_.host = control_.host = server;
      control_.tcp_port = ticket.port;
      Channel channel = dial(control_, watchdog.stop());
      channel.write(ticket.password, watchdog.stop(), control_.timeout);
      met = greet_server(std::move(channel), control_context);
    } else {
      auto client = await_client(*listener_, watchdog.stop(), steady_now() + control_.timeout,
                                 ticket.password);
      if (!client) throw Error("the client did not come");
      met = answer_client(std::move(client->channel), client->greeting, control_context);
    }
    open_and_run(options_, side_, std::nullopt, watchdog.watch(std::move(met)), watchdog, keeper);
  } catch (const std::exception& problem) {
    keeper.result.failure = as_error(problem).what();
  }
  return keeper.result;
}

}  // namespace perftest
