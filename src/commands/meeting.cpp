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
                      .pulse = &watchdog.pulse()} {}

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
    const Station station(*request_, Seat::alone, *watchdog_);
    check(station);
    const bool is_silent = request_->test.raw || plan_->control.connectionless;
    run_on(station,
           watchdog_->watch(is_silent ? silent_dialect() : greet(reach_peer(), conversation_)));
  }

 private:
  // What this device cannot do is refused before anybody waits.
  void check(const Station& station) const {
    static_cast<void>(
        make_plan(*request_, request_->side(), station.port().capabilities, std::nullopt));
  }

  void run_on(const Station& station, Dialect& peer) {
    run(*request_, request_->side(), station, peer, *watchdog_, *printer_);
  }

  [[nodiscard]] CmMeeting reach_over_cm() const {
    if (plan_->control.host) return dial_over_cm(*plan_, watchdog_->stop(), watchdog_->thread());
    return accept_over_cm(*plan_, watchdog_->stop(), watchdog_->thread(),
                          [&] { printer_->listening(); });
  }

  [[nodiscard]] Channel reach_peer() const {
    const Control& control = plan_->control;
    if (control.over_cm) return reach_over_cm().channel;
    if (control.host) return dial(control, watchdog_->stop());
    const Listener listener(control);
    printer_->listening();
    return listener.accept(watchdog_->stop());
  }

  void run_through_cm() {
    if (request_->device) check_before_cm(*request_, *plan_);
    CmMeeting meeting = reach_over_cm();
    Dialect& peer = watchdog_->watch(greet(std::move(meeting.channel), conversation_));
    std::optional<Station> station;
    try {
      station.emplace(*request_, Seat::alone, *watchdog_, meeting.route);
    } catch (const Error& problem) {
      peer.abort(problem);
      throw;
    }
    run_on(*station, peer);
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
