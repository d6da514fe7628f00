#include "parameters/subcommands.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/program_options/errors.hpp>
#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <boost/program_options/value_semantic.hpp>

#include "parameters/options.h"
#include "parameters/service_plan.h"

namespace perftest {

HelpSection Subcommand::options() const {
  HelpSection section{.title = "Options", .options = own_options};
  for (const std::string_view borrowed : tool_options)
    section.options.push_back(find_option(borrowed)->help_in({}));
  return section;
}

std::span<const Subcommand> subcommands() {
  const ServicePlan usual;
  // clang-format off
  static const std::vector<Subcommand> table{
    {.name = "info", .purpose = "List the devices, their ports and GIDs, the GPUs, and what would stop a test",
     .own_options = {{"format", 0, "table/json", "What stdout carries (default table)"}},
     .tool_options = {"help"}},
    {.name = "serve", .purpose = "Stay up, and be the server for any of the ib_* tools",
     .own_options = {
       {"allow", 0, "network", "Take clients from these addresses or networks, such as 192.0.2.0/24, set apart by commas. It may be repeated. Without it, listen on loopback only"},
       {"max-clients", 0, "n", fmt::format("Tests at once. Those that share a port change each other's figures (default {})", usual.most_clients)},
       {"max-duration", 0, "seconds", fmt::format("End a test after this long (default {:g})", in_seconds(usual.ceilings.duration))},
       {"max-memory", 0, "bytes", fmt::format("Buffers and queues of one test (default {})", show_bytes(usual.ceilings.memory_bytes))},
       {"max-qps", 0, "n", fmt::format("Queue pairs of one test (default {})", usual.ceilings.qps)},
       {"max-threads", 0, "n", fmt::format("Traffic threads of one test (default {})", usual.ceilings.threads)}},
     .tool_options = {"port", "bind_source_ip", "ipv6-addr", "timeout", "ib-dev", "ib-port", "gid-index", "mtu", "sl", "tclass",
                      "pin_cores", "numa_node", "use_cuda", "use_cuda_bus_id", "use_cuda_dmabuf", "use_rocm", "use_rocm_dmabuf", "help"}},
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
  for (const OptionHelp& option : subcommand.options().options) {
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
    words = po::command_line_parser(arguments)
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
    if (word.string_key.empty())
      throw Error(fmt::format("'{}' is no option", printable(value, longest_shown)), {}, remedy);
    if (std::ranges::count(subcommand.tool_options, word.string_key) > 0)
      find_option(word.string_key)->store(invocation.request, value);
    else
      invocation.own[word.string_key].push_back(value);
  }
  return invocation;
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
  return fmt::format("{}.\n\nUsage:\n  perftest {} [options]\n{}", subcommand.purpose,
                     subcommand.name, help_text(subcommand.options()));
}

}  // namespace perftest
