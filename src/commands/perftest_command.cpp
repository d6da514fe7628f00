#include "commands/perftest_command.h"

#include <cstdlib>

#include "commands/printer.h"
#include "commands/program.h"
#include "commands/serve.h"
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

void dispatch(const std::vector<std::string>& arguments) {
  if (arguments.empty())
    throw Error("name a command", {},
                "'perftest --help' lists them, and 'perftest info' is a good first one");
  const std::string& first = arguments.front();
  if (first == "--help" || first == "-h") {
    print(family_help_text());
    return;
  }
  if (first == "--version" || first == "-V") {
    print(version_text());
    return;
  }
  const Subcommand& subcommand = subcommand_named(first);
  const Invocation invocation =
      parse_subcommand(subcommand, {arguments.begin() + 1, arguments.end()});
  if (invocation.request.help)
    print(help_text(subcommand));
  else if (subcommand.name == "serve")
    serve(invocation);
  else
    show_info(invocation);
}

}  // namespace

int perftest_command(int argc, const char* const* argv) noexcept {
  return run_program("perftest", argc, argv, [](const std::vector<std::string>& arguments) {
    dispatch(arguments);
    return EXIT_SUCCESS;
  });
}

}  // namespace perftest
