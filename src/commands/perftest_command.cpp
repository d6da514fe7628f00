#include "commands/perftest_command.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "commands/printer.h"
#include "commands/program.h"
#include "commands/saved_results.h"
#include "commands/serve.h"
#include "commands/suite.h"
#include "parameters/value.h"
#include "report/survey_text.h"

namespace perftest {
namespace {

void show_info(const Invocation& invocation) {
  const Format format = invocation.value("format", Format::table, [](std::string_view typed) {
    return read_choice(typed, std::span(format_names).first(2));
  });
  const Survey survey = survey_machine();
  print(format == Format::json ? survey_json(survey) : survey_table(survey));
}

// Even the line is read there, so that a mistake in it is told once and not by every rank.
[[noreturn]] void become_cluster(std::vector<std::string> arguments) {
  const std::string name = arguments.front() = "perftest-cluster";
  std::vector<char*> words(arguments.size() + 1);
  std::ranges::transform(arguments, words.begin(), [](std::string& word) { return word.data(); });
  execv(std::filesystem::read_symlink("/proc/self/exe").replace_filename(name).c_str(),
        words.data());
  execvp(name.c_str(), words.data());
  throw system_failure("cannot start " + name, errno,
                       "install the package perftest-ng-cluster, or build with MPI");
}

int dispatch(const std::vector<std::string>& arguments) {
  if (arguments.empty())
    throw Error("name a command", {},
                "'perftest --help' lists them, and 'perftest info' is a good first one");
  const std::string& first = arguments.front();
  if (const bool helps = first == "--help" || first == "-h";
      helps || first == "--version" || first == "-V") {
    print(helps ? family_help_text() : version_text());
    return EXIT_SUCCESS;
  }
  const Subcommand& subcommand = subcommand_named(first);
  if (first == "cluster" &&
      (arguments.size() != 2 || (arguments[1] != "--help" && arguments[1] != "-h")))
    become_cluster(arguments);
  const Invocation invocation =
      parse_subcommand(subcommand, {arguments.begin() + 1, arguments.end()});
  if (invocation.request.help)
    print(help_text(subcommand));
  else if (first == "suite")
    return run_suite(invocation);
  else if (first == "compare")
    return compare_files(invocation);
  else if (first == "report")
    return report_files(invocation);
  else if (first == "serve")
    serve(invocation);
  else
    show_info(invocation);
  return EXIT_SUCCESS;
}

}  // namespace

int perftest_command(int argc, const char* const* argv) noexcept {
  return run_program("perftest", argc, argv, dispatch);
}

}  // namespace perftest
