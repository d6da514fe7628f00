
#include "options/features/features.h"

namespace perftest {

namespace {

using namespace tools;

constexpr std::int64_t most_messages = std::int64_t{1} << 32U;

Json timing_of(const StreamPlan& stream, Duration Timing::* part) {
  const auto& timing = stream.workload.timing;
  return timing ? json_of(*timing.*part) : Json();
}

void check_length(const Options& options) {
  const Duration duration = options.duration.value_or(defaults::duration);
  if (options.margin && !options.endless && 2 * *options.margin >= duration)
    throw Error(fmt::format("--margin (-f) of {} at each end leaves nothing to measure",
                            show_seconds(*options.margin)),
                {},
                fmt::format("give a --duration (-D) above {}", show_seconds(2 * *options.margin)));
}

// By default, each flow of a raw Ethernet test gets at least one turn.
std::uint64_t default_iterations(const Options& options, const std::optional<RawPlan>& raw) {
  const std::uint64_t one_turn =
      raw ? std::uint64_t{raw->flow_schedule.flows} * raw->flow_schedule.burst : 0;
  return std::max(defaults::iterations(options.test),
                  round_up(one_turn, options.post_list.value_or(1)));
}

std::uint64_t samples_left_out(const Planning& planning) {
  const Options& options = planning.options;
  const Workload& workload = planning.stream.workload;
  const auto& raw = planning.stream.raw;
  const Test test = options.test;
  if (!test.is_latency() || test.metric == Metric::rule_rate) return 0;
  // Upstream calibrates its clock before it first answers, which takes a fifth of a second. A raw
  // Ethernet peer may be upstream, and there a timed run starts at the first answer.
  const bool may_be_upstream = raw || planning.agreed.kind == PeerKind::perftest;
  const bool has_warm_up =
      raw && workload.timing ? workload.added_warm_up > 0 : options.warm_up.has_value();
  if (has_warm_up) return 0;
  const std::uint64_t samples = workload.iterations / (raw ? raw->flow_schedule.burst : 1);
  return std::clamp<std::uint64_t>(samples / 10, test.is_ping_pong() && may_be_upstream ? 1 : 0,
                                   100);
}

void plan_length(const Planning& planning) {
  const Options& options = planning.options;
  auto& raw = planning.stream.raw;
  Workload& workload = planning.stream.workload;
  workload.added_warm_up = options.warm_up.value_or(0);
  workload.endless = options.endless;
  workload.repeat_count = options.repeat_count.value_or(1);
  workload.announced_iterations =
      options.duration ? 0 : options.iterations.value_or(default_iterations(options, raw));
  if (options.endless) {
    workload.timing = {.duration = options.duration.value_or(defaults::duration),
                       .is_period = true};
  } else if (options.loss_goal_percents) {
    workload.timing = {.duration = options.duration.value_or(defaults::duration)};
  } else if (options.duration) {
    // An open loop has no ramp to leave out.
    const Duration quarter = options.loads
                                 ? Duration::zero()
                                 : std::chrono::floor<std::chrono::seconds>(*options.duration / 4);
    workload.timing = {.duration = *options.duration, .margin = options.margin.value_or(quarter)};
  } else {
    workload.iterations = workload.announced_iterations;
  }
  workload.left_out = samples_left_out(planning);
  if (!raw) return;
  raw->count_is_given =
      !workload.timing && (options.iterations || options.list_sorted || options.list_unsorted);
  raw->may_join_late =
      workload.timing && !options.test.is_latency() && options.role && !options.loopback;
}

void finish_length(const Planning& planning) {
  const auto& [options, side, capabilities, own, peer, agreed, plan, stream] = planning;
  Workload& workload = stream.workload;
  if (options.own_warm_up && !workload.is_two_sided() && !options.test.is_latency() &&
      !options.verifies())
    workload.own_warm_up =
        stream.queues.post_list > 1 ? stream.queues.post_list : stream.queues.send_depth;
  note_no_effect(planning,
                 options.own_warm_up && options.write_immediate && !options.test.is_latency(),
                 "--perform_warm_up", "with --write_with_imm");
  note_no_effect(planning, options.own_warm_up && options.verifies(), "--perform_warm_up",
                 "with --verify");

  refuse_upstream(planning, workload.endless && workload.test.is_latency(),
                  "--run_infinitely in a latency tool");
  // Upstream counts what it receives, and would not send a warm-up of its own.
  refuse_upstream(
      planning, workload.added_warm_up > 0 && (workload.both_run_loops() || stream.role.passive()),
      "--warm-up");
  refuse_upstream(
      planning,
      workload.timing && workload.timing->duration % std::chrono::seconds(1) != Duration::zero(),
      "--duration (-D) with a fraction of a second");
}

}  // namespace

// clang-format off
Feature length_feature() {
  return {.title = "Length of the run", .options = {
    {.name = "iters", .letter = 'n', .value = integer(&Options::iterations, {5, most_messages}),
     .fallback = by_tool<defaults::iterations>, .scope = Scope::shared,
     .setting = {"workload.iterations", +[](const StreamPlan& stream) { return json_of(stream.workload.timing ? Json() : Json(stream.workload.iterations)); }, incidental},
     .help = "Messages for each queue pair and size",
     .raw_help = "Frames for each queue pair, over all flows, or rules to create"},
    {.name = "duration", .letter = 'D',
     .value = seconds(&Options::duration, std::chrono::milliseconds(1)), .tools = timed,
     .scope = Scope::shared,
     .setting = {"workload.duration_seconds", +[](const StreamPlan& stream) { return json_of(timing_of(stream, &Timing::duration)); }, incidental},
     .help = "Run for this long instead of counting messages"},
    {.name = "margin", .letter = 'f', .value = seconds(&Options::margin, Duration::zero()),
     .tools = timed, .elsewhere = Elsewhere::noted, .scope = Scope::shared,
     .setting = {"workload.margin_seconds", +[](const StreamPlan& stream) { return json_of(timing_of(stream, &Timing::margin)); }, incidental},
     .help = "Unmeasured time at each end of a timed run (default: a quarter, in whole seconds)"},
    {.name = "warm-up", .value = integer(&Options::warm_up, {0, most_messages}), .tools = traffic,
     .scope = Scope::shared,
     .setting = {"workload.warm_up_messages", &Workload::added_warm_up},
     .help = "Send this many unmeasured messages first; 0 counts every sample"},
    {.name = "perform_warm_up", .value = flag(&Options::own_warm_up), .tools = one_sided_bandwidth,
     .elsewhere = Elsewhere::noted,
     .setting = {"workload.own_warm_up_messages", &Workload::own_warm_up},
     .help = "Before each size, send as many unmeasured messages as --tx-depth"},
    {.name = "run_infinitely", .value = flag(&Options::endless), .tools = measuring,
     .scope = Scope::shared,
     .setting = {"workload.for_ever", &Workload::endless, incidental},
     .help = "Run until SIGINT, with a row every --duration (default 5 s)"},
    {.name = "repeat", .value = integer(&Options::repeat_count, {1, 1000}), .neutral = "1",
     .tools = traffic, .scope = Scope::shared, .peer = Peer::ours,
     .excludes = {{"run_infinitely", "an endless run has no end to repeat from"}},
     .setting = {"workload.repeats", &Workload::repeat_count, incidental},
     .help = "Measure this many times on one connection, and give a confidence interval"},
  }, .settings = {
    {"workload.samples_left_out", &Workload::left_out, incidental},
  }, .check = check_length, .plan = plan_length, .finish = finish_length};
}
// clang-format on

}  // namespace perftest
