#include "commands/test_command.h"

#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "commands/loopback.h"
#include "commands/printer.h"
#include "control/tcp.h"
#include "parameters/command_line.h"
#include "parameters/help.h"
#include "report/document.h"

namespace perftest {
namespace {

struct Ending {
  std::optional<Error> reason;
  std::optional<int> signal;
};

Channel reach_peer(const Control& control, const Printer& printer, const Stop& stop) {
  if (control.host) return dial(*control.host, control.tcp_port, control.timeout, stop);
  const Listener listener(control.tcp_port);
  printer.listening();
  return listener.accept(stop);
}

Ending meet_and_run(const Request& request, const Control& control, Printer& printer) {
  Descriptor signals = divert_signals();
  std::optional<LoopbackServer> server;
  try {
    if (request.loopback) make_way_back(request);
    if (request.loopback && request.test.metric != Metric::rule_rate) server.emplace(request);
  } catch (const Error& problem) {
    return {.reason = problem};
  }
  Watchdog watchdog(std::move(signals));
  const Conversation conversation{.side = request.side(),
                                  .timeout = control.timeout,
                                  .stop = &watchdog.stop(),
                                  .pulse = &watchdog.pulse()};
  try {
    Dialect* peer = nullptr;
    if (server)
      peer = &watchdog.watch(native_dialect(server->take_channel(), conversation));
    else if (request.test.raw)
      peer = &watchdog.watch(silent_dialect());
    const Station station(request, server ? Seat::first_of_two : Seat::alone, watchdog);
    // What this device cannot do is refused before anybody waits.
    static_cast<void>(
        make_plan(request, request.side(), station.port().capabilities, std::nullopt));
    if (peer == nullptr)
      peer = &watchdog.watch(greet(reach_peer(control, printer, watchdog.stop()), conversation));
    run(request, request.side(), station, *peer, watchdog, printer);
    return {};
  } catch (const std::exception& problem) {
    const Stop& stop = watchdog.stop();
    const auto signal = stop.signal();
    return {.reason = signal ? stop.reason() : as_error(problem), .signal = signal};
  }
}

int measure(const Request& request, const Plan& plan, const std::vector<std::string>& arguments) {
  Printer printer(plan, arguments);
  if (request.perftest_json_path && !request.perftest_json && isatty(STDERR_FILENO) != 0)
    complain(request.test, "--out_json_file only names the file; --out_json writes it");

  const Ending ending = meet_and_run(request, plan.control, printer);
  restore_signals();
  Status status = ending.reason ? Status::failed : Status::complete;
  if (ending.signal) status = Status::interrupted;

  std::optional<Error> unwritten;
  try {
    printer.finish(status, ending.reason);
  } catch (const Error& problem) {
    unwritten = problem;
  }
  if (ending.reason) {
    const char* partial = printer.last_row_is_partial() ? "; the last result is partial" : "";
    complain(request.test, std::string(ending.reason->what()) + partial, ending.reason->fix());
  }
  printer.name_bad_flows();
  if (unwritten && (!ending.reason || std::string_view(unwritten->what()) != ending.reason->what()))
    complain(request.test, unwritten->what());

  if (ending.signal) return 128 + *ending.signal;
  return ending.reason || unwritten ? EXIT_FAILURE : EXIT_SUCCESS;
}

int obey(Test test, const std::vector<std::string>& arguments) {
  const Request request = parse_command_line(test, arguments);
  if (request.help || request.version) {
    print(request.help ? help_text(test) : version_text());
    return EXIT_SUCCESS;
  }
  const Plan plan = make_plan(request, request.side(), Capabilities{}, std::nullopt);
  if (!request.dry_run) return measure(request, plan, arguments);
  report_changes(plan);
  print(plan_json(plan));
  return EXIT_SUCCESS;
}

}  // namespace

int test_command(Test test, int argc, const char* const* argv) noexcept {
  // A closed stdout is then an error like any other, which the peer is told of.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  try {
    reserve_standard_streams();
    return obey(test, {argv + std::min(argc, 1), argv + argc});
  } catch (const std::exception& problem) {
    const Error error = as_error(problem);
    complain(test, error.what(), error.fix());
    return EXIT_FAILURE;
  }
}

}  // namespace perftest
