
#include "options/features/features.h"
#include "options/requirement_parser.h"

namespace perftest {

namespace {

using namespace tools;

Value conditions() {
  return {.placeholder = "condition",
          .store =
              [](Options& options, std::string_view input) {
                options.requirements.push_back(parse_requirement(input));
              },
          .show =
              [](const Options& options) {
                return options.requirements.empty()
                           ? std::nullopt
                           : std::optional(options.requirements.back().text);
              }};
}

// Upstream ignores any text after the number, and published command lines append the table's unit.
Value bandwidth_floor() {
  Value value = real(&Options::least_bandwidth, "bandwidth", 0,
                     "not a number from 0 up, in the unit of the table");
  value.store = [number = value.store](Options& options, std::string_view input) {
    const std::size_t unit = std::min(input.find_first_of("MmGg"), input.size());
    const std::string suffix = lower_case(input.substr(unit));
    constexpr auto known = std::to_array<std::string_view>(
        {"m", "mb", "mib", "mb/s", "mib/s", "g", "gb", "gbit", "gb/s", "gbit/s", "gbps"});
    const bool has_unit = std::ranges::count(known, suffix) > 0;
    number(options, has_unit ? input.substr(0, unit) : input);
    options.floor_is_in_gigabits = has_unit ? std::optional(suffix.front() == 'g') : std::nullopt;
  };
  return value;
}

std::vector<std::string> texts_of(const std::vector<Requirement>& requirements) {
  std::vector<std::string> texts(requirements.size());
  std::ranges::transform(requirements, texts.begin(), &Requirement::text);
  return texts;
}

void plan_limits(const Planning& planning) {
  const auto& [options, side, capabilities, own, peer, agreed, plan, stream] = planning;
  plan.output.least_bandwidth = options.least_bandwidth;
  plan.output.least_mpps = options.least_mpps;
  plan.output.requirements = options.requirements;
  planning.note(stream.workload.endless && stream.role.passive() &&
                    (options.least_bandwidth || options.least_mpps),
                "-w and -y judge nothing on this side, which has no rows in an endless run");
  planning.note(
      options.floor_is_in_gigabits == !plan.output.gigabits,
      fmt::format("--limit_bw (-w) is {} {}, the table's unit, whatever its suffix says",
                  options.least_bandwidth.value_or(0), plan.output.gigabits ? "Gbit/s" : "MiB/s"));
}

void refuse_unjudged(const Plan& plan, const Requirement& requirement) {
  const auto refuse = [&](bool condition, const char* cause, const char* fix = "") {
    if (condition)
      throw Error(fmt::format("--require '{}' cannot be judged",
                              printable(requirement.text, longest_shown)),
                  cause, fix);
  };
  const StreamPlan& stream = plan.measured();
  const bool is_latency = stream.workload.test.is_latency();
  refuse(requirement.is_time() && !is_latency, "this tool measures no latency");
  refuse(requirement.is_bandwidth() && is_latency, "this tool measures no bandwidth");
  refuse(requirement.measure == Measure::peak && !plan.output.peak,
         "--noPeak (-N) leaves the peak out");
  refuse(requirement.measure == Measure::lost && stream.workload.endless &&
             !stream.workload.reliable() && !stream.raw && stream.role.peer == PeerKind::perftest,
         "perftest compares no counts in an endless run");
  refuse(requirement.measure == Measure::cpu && !plan.output.cpu_use,
         "it needs --cpu_util and --duration (-D)");
  refuse(requirement.is_bandwidth() && requirement.is_percent && !plan.line_bits_per_second,
         "the line rate is unknown", "give the limit in Gbit/s");
}

void refuse_without_figures(const Options& options, const Plan& plan) {
  const StreamPlan& stream = plan.measured();
  if (!plan.output.requirements.empty() &&
      (!stream.has_figures() || (stream.workload.endless && stream.role.passive())))
    throw Error(
        "--require cannot be judged",
        fmt::format("the {} has no figures in this test", name_in(side_names, stream.role.side)),
        "give it on the other side");
  if (options.server_limits && stream.role.drives && stream.workload.test.is_latency() &&
      (!stream.workload.test.is_ping_pong() || stream.workload.echoes()))
    throw Error("--reversed leaves the client with no figures in this test",
                "and this server prints none", "run the client on the other host instead");
}

void finish_limits(const Planning& planning) {
  for (const Requirement& requirement : planning.plan.output.requirements)
    refuse_unjudged(planning.plan, requirement);
  if (planning.peer) refuse_without_figures(planning.options, planning.plan);
}

}  // namespace

// clang-format off
Feature limits_feature() {
  return {.title = "Pass or fail", .options = {
    {.name = "require", .value = conditions(),
     .setting = {"output.require", +[](const Plan& plan) { return json_of(texts_of(plan.output.requirements)); }, incidental},
     .help = "Fail unless this holds on every row, such as 'p99<5us', 'bandwidth>=90%' or 'lost=0'. It may be repeated"},
    {.name = "limit_bw", .letter = 'w', .value = bandwidth_floor(), .tools = bandwidth,
     .setting = {"output.limit_bw", &Output::least_bandwidth, incidental},
     .help = "Fail below this average, in the unit of the table. With -a, the best size counts"},
    {.name = "limit_msgrate", .letter = 'y',
     .value = real(&Options::least_mpps, "Mpps", 0, "not a number from 0 up"), .tools = bandwidth,
     .setting = {"output.limit_msgrate", &Output::least_mpps, incidental},
     .help = "Fail below this message rate"},
  }, .plan = plan_limits, .finish = finish_limits};
}
// clang-format on

}  // namespace perftest
