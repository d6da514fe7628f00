#include <fmt/ranges.h>

#include <cmath>

#include "options/features/features.h"

namespace perftest {

namespace {

using namespace tools;

Value load_rates() {
  const auto read = [](std::string_view input) {
    constexpr auto multiples =
        std::to_array<Unit>({{"", 1}, {"k", 1e3}, {"m", 1e6}, {"mpps", 1e6}});
    std::vector<double> rates;
    for (const std::string& part : split(input, ',')) {
      const auto rate = parse_scaled(part, multiples);
      if (!rate || *rate < 1 || *rate > 1e9)
        throw Error(
            fmt::format("'{}' is not a rate from 1 to 1e9 a second, such as 5000, 100k or 1.5M",
                        printable(part, longest_shown)));
      if (*rate != std::floor(*rate)) throw Error("a rate is a whole number of messages a second");
      rates.push_back(*rate);
    }
    if (rates.size() > longest_list)
      throw Error(fmt::format("it has more than {} rates", longest_list));
    return std::optional(rates);
  };
  return parsed(&Options::loads, "rate,...", "", read, [](const std::vector<double>& rates) {
    return fmt::format("{:.0f}", fmt::join(rates, ","));
  });
}

void check_load(const Options& options) {
  refuse_both(options.endless && options.loads && options.loads->size() > 1, "--run_infinitely",
              "a list of rates in --load", "an endless run never leaves its first rate");
  refuse_if(options.timestamps == TimestampSource::adapter && options.test.verb == Verb::write &&
                !options.writes_immediate(),
            "--timestamps adapter needs --write_with_imm",
            "a plain write arrives with no completion");
}

void plan_load(const Planning& planning) {
  const Options& options = planning.options;
  Workload& workload = planning.stream.workload;
  workload.loads = options.loads.value_or(std::vector<double>());
  workload.arrivals = options.arrivals.value_or(Arrivals::fixed);
  workload.think_time = std::chrono::microseconds(options.think_time_us.value_or(0));
  workload.timestamps = options.timestamps == TimestampSource::adapter;
}

void finish_load(const Planning& planning) {
  const Workload& workload = planning.stream.workload;
  if (workload.timestamps && planning.stream.role.leads && !planning.capabilities.has_timestamps)
    throw Error("--timestamps adapter cannot run",
                planning.capabilities.device + " has no completion timestamps")
        .as_unsupported();
  // Upstream may pause on its own side too, and does not say whether it will.
  refuse_upstream(planning, workload.think_time > Duration::zero() && workload.test.is_ping_pong(),
                  "--latency_gap in a ping-pong");
}

}  // namespace

// clang-format off
Feature load_feature() {
  return {.title = "Latency under load", .options = {
    {.name = "load", .value = load_rates(), .tools = round_trips, .scope = Scope::shared,
     .peer = Peer::ours,
     .excludes = {{"latency_gap", "each says when the next request is sent"}},
     .setting = {"workload.loads", &Workload::loads, incidental},
     .help = "Send this many requests a second, and time each from when it was due. Each rate gives a row",
     .raw_help = "Send this many frames a second, and time each from when it was due"},
    {.name = "arrival", .value = choice(&Options::arrivals, arrival_names), .tools = round_trips,
     .scope = Scope::shared, .needs = "load",
     .setting = {"workload.arrival", +[](const StreamPlan& stream) { return json_of(stream.workload.loads.empty() ? Json() : Json(name_in(arrival_names, stream.workload.arrivals))); }},
     .help = "Whether the gaps between requests are equal or random (default fixed)"},
    {.name = "latency_gap", .value = integer(&Options::think_time_us, {0, int_max}), .neutral = "0",
     .tools = round_trips, .scope = Scope::shared,
     .setting = {"workload.latency_gap_seconds", &Workload::think_time},
     .help = "Spin for this many microseconds before each request. Samples do not include the gap"},
    {.name = "timestamps", .value = choice(&Options::timestamps, timestamp_names), .neutral = "host",
     .tools = round_trips, .api = Api::verbs, .scope = Scope::shared, .peer = Peer::ours,
     .setting = {"workload.timestamps", +[](const StreamPlan& stream) { return json_of(stream.workload.timestamps ? "adapter" : "host"); }},
     .help = "With adapter, split each round trip at the time of its completion (default host)",
     .raw_help = "With adapter, split each round trip at the adapter's or the kernel's receive time (default host)"},
  }, .check = check_load, .plan = plan_load, .finish = finish_load};
}
// clang-format on

}  // namespace perftest
