#include "options/command_line.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/program_options/errors.hpp>
#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <boost/program_options/value_semantic.hpp>

#include "options/make_plan.h"
#include "options/option_table.h"
#include "options/upstream_names.h"
#include "util/error.h"
#include "util/text.h"

namespace perftest {
namespace {

namespace po = boost::program_options;

[[noreturn]] void refuse_unbuilt(const PerftestName& option) {
  const auto letter = option.letter == 0 ? "" : fmt::format(" (-{})", option.letter);
  throw Error(
      fmt::format("--{}{} is a perftest option that this build does not have", option.name, letter),
      std::string(why_unbuilt(option.name)));
}

[[noreturn]] void refuse_unknown(Test test, std::string_view given) {
  std::vector<std::string_view> names;
  for (const Option* option : all_options())
    if (option->is_offered_in(test)) names.push_back(option->name);
  throw Error(fmt::format("unknown option --{}", printable(given, longest_shown)), {},
              fmt::format("the nearest is --{}", nearest(given, names)));
}

[[noreturn]] void refuse_letter(const std::string& given) {
  // Boost reports a whole group of short options, so find the unknown letter in it.
  const auto stranger = std::find_if(given.begin() + 1, given.end(), [](char letter) {
    return std::ranges::find(all_options(), letter, &Option::letter) == all_options().end();
  });
  const char letter = stranger == given.end() ? '-' : *stranger;
  const auto known = std::ranges::find(perftest_names(), letter, &PerftestName::letter);
  if (known != perftest_names().end()) refuse_unbuilt(*known);
  throw Error(fmt::format("unknown option -{}", printable({&letter, 1})), {},
              "--help lists the options");
}

// Returns the upstream option that this names or abbreviates. An abbreviation is accepted if it is
// unique in any supported upstream version, and the newest is tried first.
const PerftestName* expand(std::string_view given) {
  const auto exact = std::ranges::find(perftest_names(), given, &PerftestName::name);
  if (exact != perftest_names().end()) return &*exact;

  std::vector<std::string> candidates;
  for (const unsigned version : {PerftestName::v6_29, PerftestName::v6_06, PerftestName::v5_6}) {
    std::vector<const PerftestName*> matches;
    for (const PerftestName& option : perftest_names())
      if ((option.versions & version) != 0 && option.name.starts_with(given))
        matches.push_back(&option);
    if (matches.size() == 1) return matches.front();
    if (!candidates.empty()) continue;
    for (const PerftestName* match : matches)
      candidates.push_back(fmt::format("--{}", match->name));
  }
  if (candidates.empty()) return nullptr;
  constexpr std::size_t most_listed = 6;
  if (candidates.size() > most_listed) {
    candidates.resize(most_listed);
    candidates.emplace_back("others");
  }
  throw Error(fmt::format("--{} is ambiguous", given), "it may be " + join(candidates, " or "));
}

const Option& option_named(Test test, std::string_view given) {
  // Spellings from perftest's help, and from its releases 6.24 to 6.26.
  if (given == "com_rdma_cm") given = "comm_rdma_cm";
  // perftest 6.06's help gives the verbs tools this name for the address to bind.
  if (given == "source_ip" && !test.raw) given = "bind_source_ip";
  if (given == "no_ddp") given = "no_enhanced_reorder";
  if (const Option* option = find_option(given)) return *option;
  const PerftestName* known = given.empty() ? nullptr : expand(given);
  if (known == nullptr) refuse_unknown(test, given);
  // The letter is matched too, since upstream misspells the long name of -H.
  for (const Option* option : all_options())
    if (option->name == known->name || (known->letter != 0 && option->letter == known->letter))
      return *option;
  refuse_unbuilt(*known);
}

// Gives Boost the full name of a long option; its own guessing would abbreviate ours as well.
std::pair<std::string, std::string> spell_out(Test test, const std::string& word) {
  if (!word.starts_with("--") || word == "--") return {};
  const auto equals = word.find('=');
  const Option& option = option_named(test, std::string_view(word).substr(0, equals).substr(2));
  if (equals == std::string::npos) return {std::string(option.name), ""};
  if (option.value.placeholder.empty()) throw Error(option.label() + " takes no value");
  if (equals + 1 == word.size()) throw Error(option.label() + " needs a value");
  return {std::string(option.name), word.substr(equals + 1)};
}

std::vector<po::option> split_words(Test test, const std::vector<std::string>& arguments) {
  po::options_description described;
  for (const Option* option : all_options()) {
    std::string names(option->name);
    if (option->letter != 0) names += {',', option->letter};
    if (option->value.placeholder.empty())
      described.add_options()(names.c_str(), "");
    else
      described.add_options()(names.c_str(), po::value<std::string>());
  }
  namespace style = po::command_line_style;
  try {
    return po::command_line_parser(arguments)
        .options(described)
        .style(style::unix_style ^ style::allow_guessing)
        .extra_parser([test](const std::string& word) { return spell_out(test, word); })
        .run()
        .options;
  } catch (const po::unknown_option& unknown) {
    refuse_letter(unknown.get_option_name());
  } catch (const po::error& problem) {
    throw Error(printable(problem.what()));
  }
}

}  // namespace

Options parse_command_line(Test test, const std::vector<std::string>& arguments) {
  Options options;
  options.test = test;
  for (const po::option& word : split_words(test, with_gpu_named(arguments))) {
    const std::string value = word.value.empty() ? "" : word.value.front();
    if (const Option* option = find_option(word.string_key)) {
      option->store(options, value);
      if (options.help || options.version) break;
    } else if (options.host) {
      throw Error(fmt::format("two hosts are named, '{}' and '{}'",
                              printable(*options.host, longest_shown),
                              printable(value, longest_shown)));
    } else if (value.empty()) {
      throw Error("the host's name is empty");
    } else {
      options.host = value;
    }
  }
  return options;
}

}  // namespace perftest
