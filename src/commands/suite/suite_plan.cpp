#include "commands/suite/suite_plan.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <filesystem>

#include "options/command_line.h"
#include "options/make_plan.h"
#include "options/option_table.h"
#include "util/error.h"
#include "util/text_file.h"

namespace perftest {
namespace {

constexpr std::string_view quick_suite = R"(
ib_send_lat -D 0.4 -f 0.05
ib_write_lat -D 0.4 -f 0.05
ib_read_lat -D 0.4 -f 0.05
ib_atomic_lat -D 0.4 -f 0.05
ib_send_bw -D 0.4 -f 0
ib_write_bw -D 0.4 -f 0
ib_read_bw -D 0.4 -f 0
ib_atomic_bw -D 0.4 -f 0
ib_send_lat --verify -s 4099 -n 200
ib_write_lat --verify -s 4099 -n 200
ib_read_lat --verify -s 4099 -n 200
ib_atomic_lat --verify -n 200
ib_send_bw --verify -s 4099 -n 2000
ib_write_bw --verify -s 4099 -n 2000
ib_read_bw --verify -s 4099 -n 2000
ib_atomic_bw --verify -n 2000
)";

// With -a, the unreliable streams are verified: nothing else would keep a receiver from being
// overrun.
constexpr std::string_view rest_of_full_suite = R"(
ib_send_lat -a -n 200
ib_write_lat -a -n 200
ib_read_lat -a -n 200
ib_send_bw -a -n 500
ib_write_bw -a -n 500
ib_read_bw -a -n 500
ib_send_bw -a -n 20 --verify -b
ib_write_bw -a -n 20 --verify -b
ib_read_bw -a -n 20 --verify -b
ib_atomic_bw -A CMP_AND_SWAP --verify -b -n 2000
ib_send_lat -c UC
ib_write_lat -c UC
ib_send_lat -c UD
ib_send_bw -c UC -a -n 20 --verify
ib_write_bw -c UC -a -n 20 --verify
ib_send_bw -c UD -a -n 200 --verify
ib_send_lat -c XRC
ib_write_bw -c XRC
ib_write_lat --write_with_imm -n 2000
ib_send_lat -e -n 2000
ib_send_bw --use-srq -q 4
ib_write_bw -q 16 -s 4K
ib_write_bw -l 16 -s 64 -n 16000
ib_write_bw --use_old_post_send -s 64
ib_write_bw --threads 2 -s 64 -D 0.4 -f 0
ib_write_bw --sge 3 --offset 1 -s 4099 --verify
ib_read_bw --buffer-size 64M --buffer-order random -s 4K
ib_write_bw --odp -s 32K
ib_send_lat --load 1k,10k,100k -D 0.4
ib_read_lat --timestamps adapter
ib_read_lat --background 64K -D 0.4 -f 0
)";

// The counted streams have receive credits, so any loss in them is the path's.
constexpr std::string_view raw_suite = R"(
raw_ethernet_lat -D 0.4 -f 0.05
raw_ethernet_lat --flows 256 -n 4096
raw_ethernet_lat --flows 256 -n 4096 --tcp -s 72
raw_ethernet_lat --verify --sizes 65,512,1518 -n 500
raw_ethernet_burst_lat --burst_size 16 -n 4096
raw_ethernet_bw --verify --flows 256 -n 20000 --rate_limit 0.1
raw_ethernet_bw --size-mix imix --flows 256 -n 20000 --rate_limit 0.1 -b
raw_ethernet_bw -D 1 -f 0
)";

// A verbs device would refuse every one of these.
constexpr std::string_view fabric_cases = R"(
ib_send_lat -c RDM --tagged
ib_send_bw -c RDM --tagged -a -n 20 --verify
ib_send_lat -c MSG
ib_write_bw -c MSG -a -n 20 --verify
ib_send_lat -c DGRAM
ib_send_bw -c DGRAM -a -n 200 --verify
ib_write_bw --completion inject -s 4K
ib_write_bw --completion delivery -s 4K
)";

std::string text_of_suite(const std::string& name, bool uses_fabric) {
  if (name == "quick") return std::string(quick_suite);
  if (name == "raw") return std::string(raw_suite);
  if (name != "full") return read_text_file(name, mebibyte);
  std::string text = std::string(quick_suite).append(rest_of_full_suite);
  if (is_built(Transport::dc)) text += "ib_send_lat -c DC\nib_write_bw -c DC\n";
  if (is_built(Transport::srd)) text += "ib_send_lat -c SRD\nib_send_bw -c SRD\n";
  if (uses_fabric) text += fabric_cases;
  return text;
}

void refuse_beyond_suite(const Options& line) {
  refuse_if(line.host || line.loopback, "a case cannot name a host or --loopback",
            "give that to 'perftest suite'");
  refuse_if(line.chooses_output(), "a case cannot choose its own output",
            "give --save to 'perftest suite'");
  refuse_if(!line.measures_and_ends(), "a case must measure, and end");
}

SuiteCase case_of(std::vector<std::string> words, const Invocation& invocation) {
  const std::string tool = words.front().substr(words.front().rfind('/') + 1);
  const auto test = test_named(tool);
  if (!test)
    throw Error(fmt::format("'{}' is not one of our tools", printable(tool, longest_shown)));
  SuiteCase made{.line = join(words, " "), .test = *test};
  words.erase(words.begin());
  refuse_beyond_suite(parse_command_line(*test, words));
  for (const std::string_view name : subcommand_named("suite").tool_options) {
    const Option& option = *find_option(name);
    if (const auto value = option.value.show(invocation.options))
      made.arguments.push_back(
          fmt::format("--{}{}{}", name, option.value.placeholder.empty() ? "" : "=", *value));
  }
  made.arguments.insert(made.arguments.end(), {"--format=json"});
  made.arguments.insert(made.arguments.end(), invocation.operands.begin(),
                        invocation.operands.end());
  made.arguments.insert(made.arguments.end(), words.begin(), words.end());
  return made;
}

void check_case(SuiteCase& wanted, bool is_built_in) try {
  const Options options = parse_command_line(wanted.test, wanted.arguments);
  refuse_if(options.role && options.test.moves_frames() && !options.loopback,
            "a case cannot have --client or --server",
            "leave it out, and 'perftest serve --raw' is the other end");
  refuse_if(options.control_over_cm() && !options.loopback, "a case with -R or -z needs --loopback",
            "'perftest serve' listens only on TCP");
  static_cast<void>(make_plan(options, options.side(), Capabilities{}, std::nullopt));
} catch (const Error& problem) {
  if (!is_built_in)
    throw Error(fmt::format("at line {}", wanted.number), problem.what(), problem.fix());
  wanted.refusal = problem.what();
}

bool is_same_file(const std::optional<std::string>& one, const std::optional<std::string>& other) {
  std::error_code absent;
  return one && other && (one == other || std::filesystem::equivalent(*one, *other, absent));
}

std::vector<SuiteCase> cases_in(const std::string& text, const Invocation& invocation) {
  std::vector<SuiteCase> cases;
  std::string joined;
  std::size_t number = 0;
  for (std::string line : split(text + '\n', '\n')) {
    ++number;
    line.erase(line.find_last_not_of(" \t\r") + 1);
    joined += line;
    if (joined.ends_with('\\') && !contains(joined, "#")) {
      joined.back() = ' ';
      continue;
    }
    try {
      std::vector<std::string> words = split_command(std::exchange(joined, ""));
      if (!words.empty() && words.front() == "$") words.erase(words.begin());
      if (!words.empty()) cases.emplace_back(case_of(std::move(words), invocation)).number = number;
    } catch (const Error& problem) {
      throw Error(fmt::format("at line {}", number), problem.what(), problem.fix());
    }
  }
  if (cases.empty()) throw Error("it has no cases");
  return cases;
}

void select_cases(std::vector<SuiteCase>& cases, const Invocation& invocation) {
  const auto as_glob = [](const std::string& given) { return '*' + given + '*'; };
  const auto wanted = invocation.every("only", as_glob);
  const auto unwanted = invocation.every("exclude", as_glob);
  std::erase_if(cases, [&](const SuiteCase& each) {
    const auto matches = [&](const std::string& glob) {
      return fnmatch(glob.c_str(), each.line.c_str(), 0) == 0;
    };
    return (!wanted.empty() && std::ranges::none_of(wanted, matches)) ||
           std::ranges::any_of(unwanted, matches);
  });
  refuse_if(cases.empty(), "--only and --exclude leave no case", "--list shows them all");
}

}  // namespace

std::vector<std::string> split_command(std::string_view line) {
  std::vector<std::string> words;
  bool is_in_word = false;
  char quote = 0;
  for (const char letter : line) {
    const bool is_space = quote == 0 && (letter == ' ' || letter == '\t');
    if (!is_in_word && letter == '#') break;
    if (!is_space && !is_in_word) words.emplace_back();
    is_in_word = !is_space;
    if (is_space) continue;
    if (letter == quote && quote != 0)
      quote = 0;
    else if (quote == 0 && (letter == '\'' || letter == '"'))
      quote = letter;
    else
      words.back() += letter;
  }
  if (quote != 0) throw Error("a quote is not closed");
  return words;
}

SuitePlan plan_suite(const Invocation& invocation) {
  SuitePlan plan{.name = invocation.text("suite").value_or("quick"),
                 .junit_path = invocation.text("junit"),
                 .save_path = invocation.text("save"),
                 .only_lists = invocation.own.contains("list")};
  const bool is_built_in = plan.name == "quick" || plan.name == "full" || plan.name == "raw";
  refuse_if(is_same_file(plan.save_path, plan.junit_path) ||
                (!is_built_in && (is_same_file(plan.name, plan.save_path) ||
                                  is_same_file(plan.name, plan.junit_path))),
            "--suite, --save and --junit must be different files");
  const Options& options = invocation.options;
  refuse_if(!plan.only_lists && invocation.operands.size() + (options.loopback ? 1 : 0) != 1,
            "name one host that runs 'perftest serve', or give --loopback");
  refuse_if(options.cm_queues && !options.loopback, "--rdma_cm (-R) needs --loopback here",
            "'perftest serve' listens on TCP only");
  try {
    plan.cases = cases_in(text_of_suite(plan.name, options.uses_fabric), invocation);
    select_cases(plan.cases, invocation);
    for (SuiteCase& each : plan.cases) check_case(each, is_built_in);
  } catch (const Error& problem) {
    throw Error("cannot use the suite " + printable(plan.name), problem.what(), problem.fix());
  }
  return plan;
}

}  // namespace perftest
