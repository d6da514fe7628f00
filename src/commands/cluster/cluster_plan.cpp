#include "commands/cluster/cluster_plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "options/command_line.h"
#include "options/make_plan.h"
#include "options/value.h"
#include "util/error.h"
#include "workload/defaults.h"

namespace perftest {
namespace {

ClusterRules rules_in(const Invocation& invocation) {
  const auto from = [](std::int64_t lowest) {
    return [lowest](std::string_view given) {
      return read_integer(given, {lowest, int_max}, Quantity::count);
    };
  };
  ClusterRules rules;
  rules.pairing = invocation.value("pattern", rules.pairing, [](std::string_view given) {
    return read_choice(given, pairing_names);
  });
  if (invocation.own.contains("rounds")) rules.rounds = invocation.value("rounds", 0U, from(1));
  rules.seed = invocation.value("seed", rules.seed, from(0));
  rules.hub = invocation.value("hub", rules.hub, from(0));
  rules.by_rail = invocation.own.contains("rails");
  rules.tolerance = invocation.value("tolerance", rules.tolerance, read_share);
  rules.judges_local = invocation.own.contains("judge-local");
  rules.most_retests = invocation.value("max-retests", rules.most_retests, from(0));
  refuse_if(rules.rounds && rules.pairing != Pairing::all_pairs, "--rounds is only for all-pairs");
  refuse_if(invocation.own.contains("seed") && !rules.rounds, "--seed needs --rounds");
  refuse_if(invocation.own.contains("hub") && !rules.has_hub(),
            "--hub is only for incast and outcast");
  return rules;
}

// It is infinite where only the path's speed limits it.
double most_samples(const Workload& workload) {
  if (!workload.timing)
    return static_cast<double>((workload.iterations - workload.left_out) * workload.threads);
  const double seconds = in_seconds(workload.timing->duration - (2 * workload.timing->margin));
  if (!workload.loads.empty()) return seconds * workload.loads.front();
  const double gap = in_seconds(workload.think_time);
  return gap > 0 ? seconds * workload.threads / gap : HUGE_VAL;
}

void refuse_beyond_cluster(Options line) {
  refuse_if(line.host || line.loopback || line.tcp_port || line.reversed || line.connectionless ||
                line.multicast_group,
            "the cluster decides who meets whom, and on which TCP port",
            "leave out any host, --loopback, -p, -g and --reversed");
  refuse_if(line.control_over_cm(), "-R and -z cannot run in a cluster");
  refuse_if(line.chooses_output() || line.counters || line.cpu_use,
            "a pair prints nothing, and keeps one figure",
            "leave out the tool's options for output, and give --save before the '--'");
  refuse_if(!line.measures_and_ends(), "a pair must measure, and end");
  line.device.reset();
  line.host = "peer";
  const Workload workload = make_plan(line, Side::client, {}, std::nullopt).measured().workload;
  refuse_if(workload.rounds() != 1, "a pair keeps one figure",
            "give one size, one rate and no --repeat");
  // Every pair would miss such a limit, and healthy hosts would be named as bad.
  const double samples = most_samples(workload);
  for (const Requirement& limit : line.requirements)
    if (samples < static_cast<double>(limit.fewest_samples()))
      throw Error(fmt::format("{} needs {} samples, and each pair would take {:.0f}", limit.name,
                              limit.fewest_samples(), samples),
                  {}, "raise --iters (-n) or --duration (-D)");
  refuse_if(line.gpu_touch_is_endless.has_value(), "--gpu_touch cannot run");
}

// A limit that the user sets on the bandwidth takes the place of ours.
std::uint32_t full_directions(const Options& line, Pairing pairing) {
  const bool sets_limit =
      line.least_bandwidth ||
      std::ranges::count(line.requirements, Measure::bandwidth, &Requirement::measure) > 0;
  const bool is_datagram = line.transport == Transport::ud || line.transport == Transport::dgram ||
                           (line.transport == Transport::srd && line.test.verb == Verb::send);
  const std::uint32_t size =
      line.sizes ? line.sizes->back()
                 : line.size_bytes.value_or(is_datagram ? 0 : defaults::size_bytes(line.test));
  if ((pairing != Pairing::all_pairs && pairing != Pairing::ring) || line.test.is_latency() ||
      size < 64 * kibibyte || line.rate_limit || line.verifies() || sets_limit)
    return 0;
  return line.bidirectional ? 2 : 1;
}

}  // namespace

ClusterPlan plan_cluster(const std::vector<std::string>& arguments) {
  const auto dashes = std::ranges::find(arguments, "--");
  refuse_if(arguments.end() - dashes < 2, "name a tool after '--'",
            "such as: perftest cluster -- ib_write_bw -s 1M -D 2");
  const Invocation invocation =
      parse_subcommand(subcommand_named("cluster"), {arguments.begin(), dashes});
  refuse_if(!invocation.operands.empty() || invocation.options.help,
            "only the cluster's own options come before '--'",
            "'perftest cluster --help' lists them");
  const std::string& tool = dashes[1];
  const auto test = test_named(tool.substr(tool.rfind('/') + 1));
  if (!test || test->raw)
    throw Error(fmt::format("'{}' is not one of the ib_* tools", printable(tool, longest_shown)));
  ClusterPlan plan{.rules = rules_in(invocation),
                   .options = parse_command_line(*test, {dashes + 2, arguments.end()}),
                   .command = join({dashes + 1, arguments.end()}, " "),
                   .bad_hosts_path = invocation.text("bad-hosts"),
                   .junit_path = invocation.text("junit"),
                   .save_path = invocation.text("save")};
  plan.rules.is_latency = test->is_latency();
  plan.rules.full_directions = full_directions(plan.options, plan.rules.pairing);
  refuse_beyond_cluster(plan.options);
  return plan;
}

}  // namespace perftest
