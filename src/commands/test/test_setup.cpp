#include "commands/test/test_setup.h"

#include <utility>

#include "backend/verbs/devices/open.h"
#include "backend/verbs/setup/cm_channel.h"
#include "backend/verbs/setup/port.h"
#include "commands/test/loopback.h"
#include "control/tcp.h"
#include "options/make_plan.h"
#include "run/frame_meeting.h"

namespace perftest {
namespace {

// Opens the device and connects to the peer. With -R the connection comes first, because it decides
// the device.
class TestSetup {
 public:
  TestSetup(const Options& options, const Plan& plan, Printer& printer, Watchdog& watchdog)
      : options_(&options),
        plan_(&plan),
        printer_(&printer),
        watchdog_(&watchdog),
        control_context_(watchdog.control_context(options.side(), plan.control.timeout)) {}

  void run_with(LoopbackServer& server) {
    ControlProtocol& peer =
        watchdog_->watch(native_protocol(server.take_channel(), control_context_));
    const LocalHost local_host(*options_, CoreShare::first_of_two, *watchdog_,
                               loopback_route(*options_, Side::client));
    check(local_host);
    run_on(local_host, peer);
  }

  void run_apart() {
    if (plan_->measured().path.connects_through_cm) {
      run_through_cm();
      return;
    }
    if (options_->finds_frame_path()) {
      run_on_found_path();
      return;
    }
    const bool is_silent = options_->test.raw || plan_->control.connectionless;
    std::optional<LocalHost> local_host;
    try {
      check(local_host.emplace(*options_, CoreShare::alone, *watchdog_));
    } catch (const Error& problem) {
      if (!is_silent && !plan_->control.over_cm) tell_waiting_peer(problem);
      throw;
    }
    run_on(*local_host,
           is_silent ? watchdog_->watch(no_control_protocol()) : *reach_peer().protocol);
  }

 private:
  struct Peer {
    ControlProtocol* protocol;
    std::optional<CmRoute> route;
  };

  // Refuses what this device cannot do before either side starts to wait.
  void check(const LocalHost& local_host) const {
    static_cast<void>(
        make_plan(*options_, options_->side(), local_host.port().capabilities, std::nullopt));
  }

  void run_on(const LocalHost& local_host, ControlProtocol& peer) {
    run(*options_, options_->side(), local_host, peer, *watchdog_, *printer_);
  }

  [[nodiscard]] ControlProtocol& greet(Channel server) const {
    return watchdog_->watch(greet_server(std::move(server), control_context_));
  }

  [[nodiscard]] Peer answer(PendingClient client) const {
    return {&watchdog_->watch(
                answer_client(std::move(client.channel), client.greeting, control_context_)),
            client.route};
  }

  [[nodiscard]] Peer reach_peer() const {
    const Control& control = plan_->control;
    const Stop& stop = watchdog_->stop();
    if (control.host && !control.over_cm) return {&greet(dial(control, stop))};
    if (control.host) {
      CmChannel connection = dial_over_cm(*plan_, stop, watchdog_->thread());
      return {&greet(std::move(connection.channel)), connection.route};
    }
    std::unique_ptr<Listener> listener;
    if (control.over_cm)
      listener = std::make_unique<CmListener>(control, watchdog_->thread());
    else
      listener = std::make_unique<TcpListener>(control);
    printer_->listening();
    return answer(*await_client(*listener, stop, std::nullopt));
  }

  // Sends the error to a peer that is already waiting, which would otherwise never learn the cause.
  void tell_waiting_peer(const Error& problem) {
    Control briefly = plan_->control;
    control_context_.timeout = briefly.timeout = std::chrono::milliseconds(300);
    try {
      if (briefly.host) {
        greet(dial(briefly, watchdog_->stop())).abort(problem);
        return;
      }
      TcpListener listener(briefly);
      if (auto client = await_client(listener, watchdog_->stop(), steady_now() + briefly.timeout))
        answer(std::move(*client)).protocol->abort(problem);
    } catch (const Error&) {
      return;  // No peer is waiting.
    }
  }

  void run_on_found_path() {
    std::optional<std::string> interface;
    try {
      interface = interface_of_device(*options_);
    } catch (const Error& problem) {
      tell_waiting_peer(problem);
      throw;
    }
    find_path_and_run(*options_, interface, *reach_peer().protocol, *watchdog_, *printer_);
  }

  void run_through_cm() {
    if (options_->device) check_before_cm(*options_, *plan_);
    const Peer peer = reach_peer();
    open_and_run(*options_, options_->side(), peer.route, *peer.protocol, *watchdog_, *printer_);
  }

  static void check_before_cm(const Options& options, const Plan& plan) {
    const auto device = open_device(options.device);
    // With no -i, rdma_cm may choose any port.
    if (!options.device_port && device->attributes().phys_port_cnt > 1) return;
    static_cast<void>(make_plan(
        options, options.side(),
        inspect_port(*device, {.number = plan.measured().path.port}).capabilities, std::nullopt));
  }

  const Options* options_;
  const Plan* plan_;
  Printer* printer_;
  Watchdog* watchdog_;
  ControlContext control_context_;
};

std::optional<int> signal_that_failed(const Stop& stop) {
  return stop.is_good_end() ? std::nullopt : stop.signal();
}

Ending run_to_end(const Options& options, const Plan& plan, Printer& printer,
                  const std::function<int(const Ending&)>& conclude) {
  Descriptor signals = divert_signals();
  std::optional<LoopbackServer> server;
  try {
    if (options.loopback) make_private_pair(options);
    if (options.loopback && options.test.metric != Metric::rule_rate) server.emplace(options);
  } catch (const Error& problem) {
    return {.reason = problem};
  }
  Watchdog watchdog(std::move(signals));
  watchdog.set_last_resort([&](const Error& reason) {
    printer.loop_ended();
    return conclude({.reason = reason, .signal = signal_that_failed(watchdog.stop())});
  });
  try {
    TestSetup connection(options, plan, printer, watchdog);
    if (server)
      connection.run_with(*server);
    else
      connection.run_apart();
    return {};
  } catch (const std::exception& problem) {
    const Stop& stop = watchdog.stop();
    const auto signal = signal_that_failed(stop);
    return {.reason = signal ? stop.reason() : as_error(problem), .signal = signal};
  }
}

}  // namespace

int connect_and_run(const Options& options, const Plan& plan, Printer& printer,
                    const std::function<int(const Ending&)>& conclude) {
  return conclude(run_to_end(options, plan, printer, conclude));
}

}  // namespace perftest
