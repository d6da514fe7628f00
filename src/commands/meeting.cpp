#include "commands/meeting.h"

#include <utility>

#include "commands/loopback.h"
#include "control/cm_meeting.h"
#include "control/tcp.h"
#include "devices/open.h"

namespace perftest {
namespace {

// The two ends' first steps, which come in another order with -R: there the connection decides the
// device.
class Meeting {
 public:
  Meeting(const Request& request, const Plan& plan, Printer& printer, Watchdog& watchdog)
      : request_(&request),
        plan_(&plan),
        printer_(&printer),
        watchdog_(&watchdog),
        conversation_{.side = request.side(),
                      .timeout = plan.control.timeout,
                      .stop = &watchdog.stop(),
                      .pulses = &watchdog.pulses()} {}

  void run_with(LoopbackServer& server) {
    Dialect& peer = watchdog_->watch(native_dialect(server.take_channel(), conversation_));
    const Station station(*request_, Seat::first_of_two, *watchdog_,
                          loopback_route(*request_, Side::client));
    check(station);
    run_on(station, peer);
  }

  void run_apart() {
    if (plan_->path.connects_through_cm) {
      run_through_cm();
      return;
    }
    const bool is_silent = request_->test.raw || plan_->control.connectionless;
    std::optional<Station> station;
    try {
      check(station.emplace(*request_, Seat::alone, *watchdog_));
    } catch (const Error& problem) {
      if (!is_silent && !plan_->control.over_cm) tell_waiting_peer(problem);
      throw;
    }
    run_on(*station, is_silent ? watchdog_->watch(silent_dialect()) : *reach_peer().dialect);
  }

 private:
  struct Peer {
    Dialect* dialect;
    std::optional<CmRoute> route;
  };

  // What this device cannot do is refused before anybody waits.
  void check(const Station& station) const {
    static_cast<void>(
        make_plan(*request_, request_->side(), station.port().capabilities, std::nullopt));
  }

  void run_on(const Station& station, Dialect& peer) {
    run(*request_, request_->side(), station, peer, *watchdog_, *printer_);
  }

  [[nodiscard]] Dialect& greet(Channel server) const {
    return watchdog_->watch(greet_server(std::move(server), conversation_));
  }

  [[nodiscard]] Peer answer(Caller client) const {
    return {
        &watchdog_->watch(answer_client(std::move(client.channel), client.greeting, conversation_)),
        client.route};
  }

  [[nodiscard]] Peer reach_peer() const {
    const Control& control = plan_->control;
    const Stop& stop = watchdog_->stop();
    if (control.host && !control.over_cm) return {&greet(dial(control, stop))};
    if (control.host) {
      CmMeeting meeting = dial_over_cm(*plan_, stop, watchdog_->thread());
      return {&greet(std::move(meeting.channel)), meeting.route};
    }
    std::unique_ptr<Door> door;
    if (control.over_cm)
      door = std::make_unique<CmListener>(control, watchdog_->thread());
    else
      door = std::make_unique<Listener>(control);
    printer_->listening();
    return answer(*await_client(*door, stop, std::nullopt));
  }

  // A peer that is already there would otherwise wait, with no word of why.
  void tell_waiting_peer(const Error& problem) {
    Control briefly = plan_->control;
    conversation_.timeout = briefly.timeout = std::chrono::milliseconds(300);
    try {
      if (briefly.host) {
        greet(dial(briefly, watchdog_->stop())).abort(problem);
        return;
      }
      Listener door(briefly);
      if (auto client = await_client(door, watchdog_->stop(), steady_now() + briefly.timeout))
        answer(std::move(*client)).dialect->abort(problem);
    } catch (const Error&) {
      return;  // there is nobody to tell
    }
  }

  void run_through_cm() {
    if (request_->device) check_before_cm(*request_, *plan_);
    const Peer peer = reach_peer();
    open_and_run(*request_, request_->side(), peer.route, *peer.dialect, *watchdog_, *printer_);
  }

  static void check_before_cm(const Request& request, const Plan& plan) {
    const auto device = open_device(request.device);
    // With no -i, rdma_cm may choose any port.
    if (!request.device_port && device->attributes().phys_port_cnt > 1) return;
    static_cast<void>(make_plan(request, request.side(),
                                inspect_port(*device, {.number = plan.path.port}).capabilities,
                                std::nullopt));
  }

  const Request* request_;
  const Plan* plan_;
  Printer* printer_;
  Watchdog* watchdog_;
  Conversation conversation_;
};

}  // namespace

Ending meet_and_run(const Request& request, const Plan& plan, Printer& printer) {
  Descriptor signals = divert_signals();
  std::optional<LoopbackServer> server;
  try {
    if (request.loopback) make_way_back(request);
    if (request.loopback && request.test.metric != Metric::rule_rate) server.emplace(request);
  } catch (const Error& problem) {
    return {.reason = problem};
  }
  Watchdog watchdog(std::move(signals));
  try {
    Meeting meeting(request, plan, printer, watchdog);
    if (server)
      meeting.run_with(*server);
    else
      meeting.run_apart();
    return {};
  } catch (const std::exception& problem) {
    const Stop& stop = watchdog.stop();
    const auto signal = stop.is_good_end() ? std::nullopt : stop.signal();
    return {.reason = signal ? stop.reason() : as_error(problem), .signal = signal};
  }
}

}  // namespace perftest
