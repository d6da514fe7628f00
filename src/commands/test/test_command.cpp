#include "commands/test/test_command.h"

#include <unistd.h>

#include <cstdlib>
#include <utility>

#include "commands/program.h"
#include "commands/test/printer.h"
#include "commands/test/test_setup.h"
#include "options/command_line.h"
#include "options/help.h"
#include "options/make_plan.h"
#include "output/document.h"
#include "util/text.h"

namespace perftest {
namespace {

int conclude(const Options& options, Printer& printer, const Ending& ending) {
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
    complain(options.test, unwritten->what());

  if (ending.signal) return 128 + *ending.signal;
  return ending.reason || unwritten ? EXIT_FAILURE : EXIT_SUCCESS;
}

int measure(const Options& options, const Plan& plan, const std::vector<std::string>& arguments) {
  Printer printer(plan, arguments);
  if (options.perftest_json_path && !options.perftest_json && isatty(STDERR_FILENO) != 0)
    complain(options.test, "--out_json_file only names the file; --out_json writes it");
  return connect_and_run(options, plan, printer,
                         [&](const Ending& ending) { return conclude(options, printer, ending); });
}

int obey(Test test, const std::vector<std::string>& arguments) {
  Options options = parse_command_line(test, arguments);
  if (options.help || options.version) {
    print(options.help ? help_text(test) : version_text());
    return EXIT_SUCCESS;
  }
  Plan plan = make_plan(options, options.side(), Capabilities{}, std::nullopt);
  // Only this process prints, so it takes the end that has the figures, and that end's device.
  if (options.loopback && options.reversed && !plan.measured().has_figures()) {
    options.reversed = false;
    if (options.peer_device) {
      if (!options.device) options.device = open_device({})->identity().name;
      std::swap(options.device, options.peer_device);
    }
    plan = make_plan(options, options.side(), Capabilities{}, std::nullopt);
  }
  if (!options.dry_run && !plan.unavailable.empty())
    throw Error(join(plan.unavailable, " and ") + " cannot run", "this build runs no GPU kernels");
  if (!options.dry_run) return measure(options, plan, arguments);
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
