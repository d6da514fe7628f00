#include "commands/perftest_command.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "commands/compare/compare.h"
#include "commands/info/fabric_inquiry.h"
#include "commands/info/fabric_text.h"
#include "commands/info/inventory_text.h"
#include "commands/program.h"
#include "commands/report/report.h"
#include "commands/serve/serve.h"
#include "commands/suite/suite.h"
#include "commands/test/printer.h"
#include "options/value.h"

namespace perftest {
namespace {

void show_info(const Invocation& invocation) {
  const Format format = invocation.value("format", Format::table, [](std::string_view given) {
    return read_choice(given,
                       name_table<Format>({{Format::table, "table"}, {Format::json, "json"}}));
  });
  FabricInquiry inquiry(format == Format::json ? fabric_json : fabric_table);
  const Inventory inventory = take_inventory();
  const std::string fabric = inquiry.text();
  print(format == Format::json ? inventory_json(inventory, fabric)
                               : inventory_table(inventory, fabric));
}

// Fedora and RHEL keep each MPI's programs in its own folder, with its name as a suffix.
constexpr std::array packaged_mpis{"openmpi", "mpich"};

// An MPI's module sets MPI_SUFFIX, but mpirun may give the other hosts only its PATH.
std::vector<std::string> cluster_programs() {
  std::vector<std::string> names;
  if (const char* suffix = std::getenv("MPI_SUFFIX"))
    names.push_back(fmt::format("perftest-cluster{}", suffix));
  names.emplace_back("perftest-cluster");
  for (const char* mpi : packaged_mpis) names.push_back(fmt::format("perftest-cluster_{}", mpi));
  return names;
}

std::string how_to_get_cluster(const std::filesystem::path& prefix) {
  utsname system{};
  uname(&system);
  std::vector<std::string> commands;
  for (const char* mpi : packaged_mpis) {
    const auto program = prefix / "lib64" / mpi / "bin" / fmt::format("perftest-cluster_{}", mpi);
    if (access(program.c_str(), X_OK) == 0)
      commands.push_back(fmt::format("'module load mpi/{}-{}'", mpi, std::data(system.machine)));
  }
  if (!commands.empty()) return fmt::format("first run {}", fmt::join(commands, " or "));
  return "install the package perftest-ng-cluster (on Fedora and RHEL, perftest-ng-cluster-openmpi "
         "or perftest-ng-cluster-mpich), or build with MPI";
}

// perftest-cluster parses the command line, so that a mistake is reported once, not by every rank.
[[noreturn]] void become_cluster(std::vector<std::string> arguments) {
  arguments.front() = "perftest-cluster";
  std::vector<char*> words(arguments.size() + 1);
  std::ranges::transform(arguments, words.begin(), [](std::string& word) { return word.data(); });
  const auto folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  const std::vector<std::string> names = cluster_programs();
  // A program beside this one has the same version, so it is preferred to any in PATH.
  for (const auto& name : names) {
    const auto program = folder / name;
    execv(program.c_str(), words.data());
    if (const int code = errno; code != ENOENT)
      throw system_failure("cannot start " + program.string(), code);
  }
  for (const auto& name : names) execvp(name.c_str(), words.data());
  throw Error("cannot start perftest-cluster", "it is neither beside perftest nor in PATH",
              how_to_get_cluster(folder.parent_path()));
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
  if (invocation.options.help)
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
