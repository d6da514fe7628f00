#include "options/subcommands.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/program_options/errors.hpp>
#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <boost/program_options/value_semantic.hpp>

namespace perftest {

HelpSection Subcommand::options() const {
  HelpSection section{.title = "Options", .options = own_options};
  for (const std::string_view borrowed : tool_options)
    if (const Option& option = *find_option(borrowed); option.library.is_present)
      section.options.push_back(option.help_in({}));
  return section;
}

std::span<const Subcommand> subcommands() {
  const ServerLimits usual;
  // clang-format off
  static const std::vector<Subcommand> table{
    {.name = "info", .purpose = "List the devices, their ports and GIDs, the GPUs, libfabric's providers, and what would stop a test",
     .own_options = {{"format", 0, "table/json", "What to print (default table)"}},
     .tool_options = {"help"}},
    {.name = "serve", .purpose = "Stay up, and be the server for any of the ib_* tools, or with --raw the raw Ethernet tools too",
     .own_options = {
       {"allow", 0, "network", "Take clients from these addresses or networks, such as 192.0.2.0/24, with commas between them. It may be repeated. Without it, listen on loopback only"},
       {"raw", 0, "", "Also serve the raw Ethernet tools, which needs CAP_NET_RAW. -d may then name an interface"},
       {"max-clients", 0, "n", fmt::format("Tests at once. Those that share a port change each other's figures (default {})", 1)},
       {"max-duration", 0, "seconds", fmt::format("End a test after this long (default {:g})", in_seconds(usual.duration))},
       {"max-memory", 0, "bytes", fmt::format("Buffers and queues of one test (default {})", show_bytes(usual.memory_bytes))},
       {"max-qps", 0, "n", fmt::format("Queue pairs of one test (default {})", usual.qps)},
       {"max-threads", 0, "n", fmt::format("Traffic threads of one test (default {})", usual.threads)}},
     .tool_options = {"port", "bind_source_ip", "ipv6-addr", "timeout", "ib-dev", "ib-port", "gid-index", "mtu", "sl", "tclass",
                      "pin_cores", "numa_node", "use_cuda", "use_cuda_bus_id", "cuda_mem_type", "use_cuda_dmabuf", "use_cuda_pcie_mapping",
                      "use_data_direct", "use_rocm", "use_rocm_dmabuf", "help"}},
    {.name = "suite", .purpose = "Run a list of tests against 'perftest serve', or on this machine", .operands = "HOST | --loopback",
     .own_options = {
       {"suite", 0, "file", "quick, full, raw, or a file with one of our command lines to a line (default quick)"},
       {"only", 0, "pattern", "Run only the cases whose line holds this, where * and ? are wild. It may be repeated"},
       {"exclude", 0, "pattern", "Leave those out. It may be repeated"},
       {"list", 0, "", "Print the cases, and run none"},
       {"junit", 0, "file", "Write the outcomes as JUnit XML"},
       {"save", 0, "file", "Write every result as JSON, for compare and report"}},
     .tool_options = {"loopback", "port", "ipv6-addr", "timeout", "ib-dev", "peer-dev", "ib-port", "gid-index", "connection", "rdma_cm", "mtu", "sl", "tclass",
                      "completion", "repeat", "use_cuda", "use_rocm", "use_opencl", "help"}},
    {.name = "compare", .purpose = "Find regressions between two saved results, or logs of perftest", .operands = "OLD NEW",
     .own_options = {
       {"threshold", 0, "percent", "A figure may be this much worse (default 5)"},
       {"tail-threshold", 0, "percent", "The same for the 99th percentile (default: ten times --threshold)"},
       {"format", 0, "table/json/csv", "What to print (default table)"}},
     .tool_options = {"help"}},
    {.name = "report", .purpose = "Draw saved results, or logs of perftest, on one HTML page", .operands = "FILE...",
     .own_options = {{"output", 'o', "file", "Where the page goes (default report.html)"}},
     .tool_options = {"help"}},
    {.name = "cluster", .purpose = "Under mpirun or srun, test every pair of adapters and name the bad ones", .operands = "-- TOOL [options]",
     .own_options = {
       {"pattern", 0, "all-pairs/ring/bisection/incast/outcast", "Who sends to whom (default all-pairs)"},
       {"rounds", 0, "n", "Run only so many of the rounds of all-pairs"},
       {"seed", 0, "n", "It chooses those rounds (default 1)"},
       {"hub", 0, "n", "The rank that incast sends to, and outcast from (default 0)"},
       {"rails", 0, "", "Pair only adapters that have the same place in their hosts"},
       {"tolerance", 0, "percent", "A pair may be this much worse than the median (default 20)"},
       {"judge-local", 0, "", "Judge pairs within one host against their own median too"},
       {"max-retests", 0, "n", "Suspects beyond so many retests stay unproven, and count as bad (default 500)"},
       {"bad-hosts", 0, "file", "Write the bad hosts there, one to a line"},
       {"junit", 0, "file", "Write each rank's outcome as JUnit XML"},
       {"save", 0, "file", "Write every pair as JSON. Until the end, each round is added to FILE.partial"}},
     .tool_options = {"help"}},
  };
  // clang-format on
  return table;
}

const Subcommand& subcommand_named(std::string_view name) {
  std::vector<std::string_view> known;
  for (const Subcommand& subcommand : subcommands()) {
    if (subcommand.name == name) return subcommand;
    known.push_back(subcommand.name);
  }
  throw Error(fmt::format("there is no command '{}'", printable(name, longest_shown)), {},
              fmt::format("the nearest is '{}'", nearest(name, known)));
}

Invocation parse_subcommand(const Subcommand& subcommand,
                            const std::vector<std::string>& arguments) {
  namespace po = boost::program_options;
  po::options_description described;
  // Options that the help omits are included, so that their refusal can give the cause.
  std::vector<OptionHelp> known = subcommand.own_options;
  for (const std::string_view borrowed : subcommand.tool_options)
    known.push_back(find_option(borrowed)->help_in({}));
  for (const OptionHelp& option : known) {
    const std::string spellings =
        option.letter == 0 ? option.name : option.name + ',' + option.letter;
    if (option.placeholder.empty())
      described.add_options()(spellings.c_str(), "");
    else
      described.add_options()(spellings.c_str(), po::value<std::string>());
  }
  const std::string remedy = fmt::format("'perftest {} --help' lists the options", subcommand.name);
  std::vector<po::option> words;
  try {
    namespace style = po::command_line_style;
    words = po::command_line_parser(with_gpu_named(arguments))
                .options(described)
                .style(style::unix_style ^ style::allow_guessing)
                .run()
                .options;
  } catch (const po::error& problem) {
    throw Error(printable(problem.what()), {}, remedy);
  }

  Invocation invocation;
  for (const po::option& word : words) {
    const std::string value = word.value.empty() ? "" : word.value.front();
    if (word.string_key.empty() && subcommand.operands.empty())
      throw Error(fmt::format("'{}' is no option", printable(value, longest_shown)), {}, remedy);
    if (word.string_key.empty())
      invocation.operands.push_back(value);
    else if (std::ranges::count(subcommand.tool_options, word.string_key) > 0)
      find_option(word.string_key)->store(invocation.options, value);
    else
      invocation.own[word.string_key].push_back(value);
  }
  return invocation;
}

constexpr auto percent_units = std::to_array<Unit>({{"", 0.01}, {"%", 0.01}});

double read_growth(std::string_view given) {
  const auto share = parse_scaled(given, percent_units);
  if (!share || *share < 0) throw Error("it is a percentage from 0 up");
  return *share;
}

double read_share(std::string_view given) {
  const auto share = parse_scaled(given, percent_units);
  if (!share || *share < 0 || *share >= 1) throw Error("it is a percentage from 0 to under 100");
  return *share;
}

std::string family_help_text() {
  std::string text = "RDMA and raw Ethernet benchmarks.\n\nUsage:\n";
  for (const Subcommand& subcommand : subcommands())
    text += fmt::format("  perftest {:<18}{}\n", fmt::format("{} [options]", subcommand.name),
                        subcommand.purpose);
  text += "\nEach command has its own --help. The tests are programs of their own:\n";
  for (const Test test : all_tests)
    text += fmt::format("  {:<27}Measures {}\n", test.tool(), subject_of(test));
  return text;
}

std::string help_text(const Subcommand& subcommand) {
  return fmt::format("{}.\n\nUsage:\n  perftest {} [options]{}{}\n{}", subcommand.purpose,
                     subcommand.name, subcommand.operands.empty() ? "" : " ", subcommand.operands,
                     help_text(subcommand.options()));
}

}  // namespace perftest
