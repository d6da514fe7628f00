#include "commands/test_command.h"

#include <unistd.h>

#include <cstdlib>
#include <utility>

#include "base/text.h"
#include "commands/meeting.h"
#include "commands/printer.h"
#include "commands/program.h"
#include "parameters/command_line.h"
#include "parameters/help.h"
#include "report/document.h"

namespace perftest {
namespace {

int measure(const Request& request, const Plan& plan, const std::vector<std::string>& arguments) {
  Printer printer(plan, arguments);
  if (request.perftest_json_path && !request.perftest_json && isatty(STDERR_FILENO) != 0)
    complain(request.test, "--out_json_file only names the file; --out_json writes it");

  const Ending ending = meet_and_run(request, plan, printer);
  restore_signals();
  Status status = ending.reason ? Status::failed : Status::complete;
  if (ending.signal) status = Status::interrupted;

  std::optional<Error> unwritten;
  try {
    printer.finish(status, ending.reason);
  } catch (const Error& problem) {
    unwritten = problem;
  }
  printer.explain(ending.reason);
  if (unwritten && (!ending.reason || std::string_view(unwritten->what()) != ending.reason->what()))
    complain(request.test, unwritten->what());

  if (ending.signal) return 128 + *ending.signal;
  return ending.reason || unwritten ? EXIT_FAILURE : EXIT_SUCCESS;
}

int obey(Test test, const std::vector<std::string>& arguments) {
  Request request = parse_command_line(test, arguments);
  if (request.help || request.version) {
    print(request.help ? help_text(test) : version_text());
    return EXIT_SUCCESS;
  }
  Plan plan = make_plan(request, request.side(), Capabilities{}, std::nullopt);
  // Only this process prints, so it takes the end that has the figures, and that end's device.
  if (request.loopback && request.reversed && !plan.has_figures()) {
    request.reversed = false;
    if (request.peer_device)
      request.peer_device = std::exchange(request.device, request.peer_device)
                                .value_or(open_device({})->identity().name);
    plan = make_plan(request, request.side(), Capabilities{}, std::nullopt);
  }
  if (!request.dry_run && !plan.unavailable.empty())
    throw Error(join(plan.unavailable, " and ") + " cannot run", "this build runs no GPU kernels");
  if (!request.dry_run) return measure(request, plan, arguments);
  report_changes(plan);
  print(plan_json(plan));
  return EXIT_SUCCESS;
}

}  // namespace

int test_command(Test test, int argc, const char* const* argv) noexcept {
  return run_program(test.tool(), argc, argv, [test](const std::vector<std::string>& arguments) {
    return obey(test, arguments);
  });
}

}  // namespace perftest
