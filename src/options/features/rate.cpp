#include <infiniband/verbs.h>

#include <utility>

#include "options/features/features.h"

namespace perftest {

namespace {

using namespace tools;

constexpr Tools paced{[](Test test) { return test.raw && test.streams(); },
                      "raw_ethernet_bw and raw_ethernet_burst_lat"};

// These are the static rates that InfiniBand can set on a path, in Gbit/s.
constexpr auto static_rates = std::to_array<std::pair<double, ibv_rate>>(
    {{2.5, IBV_RATE_2_5_GBPS}, {5, IBV_RATE_5_GBPS},     {10, IBV_RATE_10_GBPS},
     {14, IBV_RATE_14_GBPS},   {20, IBV_RATE_20_GBPS},   {25, IBV_RATE_25_GBPS},
     {28, IBV_RATE_28_GBPS},   {30, IBV_RATE_30_GBPS},   {40, IBV_RATE_40_GBPS},
     {50, IBV_RATE_50_GBPS},   {56, IBV_RATE_56_GBPS},   {60, IBV_RATE_60_GBPS},
     {80, IBV_RATE_80_GBPS},   {100, IBV_RATE_100_GBPS}, {112, IBV_RATE_112_GBPS},
     {120, IBV_RATE_120_GBPS}, {168, IBV_RATE_168_GBPS}, {200, IBV_RATE_200_GBPS},
     {300, IBV_RATE_300_GBPS}, {400, IBV_RATE_400_GBPS}, {600, IBV_RATE_600_GBPS}});

// Returns 0 for a rate that is not in `static_rates`.
std::uint8_t static_rate_for(double gigabits) {
  const auto* found =
      std::ranges::find(static_rates, gigabits, &std::pair<double, ibv_rate>::first);
  return static_cast<std::uint8_t>(found == static_rates.end() ? IBV_RATE_MAX : found->second);
}

// Returns why the hardware limiter cannot serve this test, or null if it can.
const char* obstacle_to_hardware(const Options& options, const Capabilities& capabilities) {
  if (options.uses_fabric) return "libfabric has no static rate";
  if (options.test.raw || capabilities.is_ethernet) return "only InfiniBand has a static rate";
  if (options.test.fetches())
    return "it paces only what a side sends, and a read's data comes back";
  if (options.control_over_cm()) return "it cannot run with --rdma_cm (-R) or --comm_rdma_cm (-z)";
  if (options.multicast_group || options.transport.value_or(Transport::rc) == Transport::ud ||
      options.transport == Transport::dc || options.transport == Transport::srd)
    return "it needs a --connection (-c) of RC, UC or XRC";
  if (options.rate_unit.value_or(RateUnit::gigabits) != RateUnit::gigabits ||
      options.rate_is_percent)
    return "it needs --rate_units g";
  if (static_rate_for(*options.rate_limit) == 0)
    return "--rate_limit must be 2.5, 5, 10, 14, 20, 25, 28, 30, 40, 50, 56, 60, 80, 100, 112, "
           "120, 168, 200, 300, 400 or 600";
  return nullptr;
}

void choose_limiter(const Options& options, const Capabilities& capabilities, Pace& pace) {
  if (options.limiter == Limiter::packet_pacing && capabilities.is_interface)
    throw Error("--rate_limit_type PP needs an adapter", capabilities.device + " is an interface",
                "use --rate_limit_type SW");
  if (options.limiter.value_or(Limiter::hardware) != Limiter::hardware) return;
  const char* obstacle = obstacle_to_hardware(options, capabilities);
  if (options.limiter && obstacle != nullptr)
    throw Error("--rate_limit_type HW cannot run", obstacle, "use --rate_limit_type SW");
  // A static rate applies to each QP, so several QPs together would exceed the requested rate.
  const bool suits = options.qps.value_or(1) == 1 && options.thread_count() == 1 &&
                     !options.dual_port && !pace.burst_is_given;
  if (obstacle != nullptr || (!options.limiter && !suits)) return;
  pace.limiter = Limiter::hardware;
  pace.static_rate = static_rate_for(*options.rate_limit);
}

// The units of --rate_units are given apart, as in upstream perftest.
Value rate_or_percentage() {
  const Value number = real(&Options::rate_limit, "rate", 1e-12,
                            "not a number above 0, in the unit of --rate_units, or a percentage");
  return {.placeholder = number.placeholder,
          .store =
              [=](Options& options, std::string_view input) {
                options.rate_is_percent = input.ends_with('%');
                number.store(options,
                             input.substr(0, input.size() - (options.rate_is_percent ? 1 : 0)));
                if (options.rate_is_percent && options.rate_limit > 100)
                  throw Error("a percentage of the line rate is at most 100");
              },
          .show =
              [=](const Options& options) {
                auto text = number.show(options);
                if (text && options.rate_is_percent) *text += '%';
                return text;
              }};
}

// Without a limit, a search starts at the line rate, or at a rate that no sender reaches.
double messages_per_second(const Planning& planning, std::uint32_t nominal_size) {
  const Options& options = planning.options;
  const double size = options.size_mix ? options.size_mix->mean_bytes() : nominal_size;
  const auto& line = planning.plan.line_bits_per_second;
  const double bits_on_line = 8 * (size + (options.test.raw ? preamble_and_gap_bytes : 0));
  if (!options.rate_limit) return line ? *line / bits_on_line : 1e10;
  if (options.rate_is_percent) {
    if (!line)
      throw Error("a rate cannot be a percentage", "the line rate is unknown", "give it in Gbit/s");
    return *options.rate_limit / 100 * *line / bits_on_line;
  }
  const RateUnit unit = options.rate_unit.value_or(RateUnit::gigabits);
  if (unit == RateUnit::messages) return *options.rate_limit;
  return *options.rate_limit * ((unit == RateUnit::mebibytes ? double{mebibyte} : 1e9 / 8) / size);
}

Pace pace_for(const Planning& planning, std::uint32_t size) {
  const Options& options = planning.options;
  const Capabilities& capabilities = planning.capabilities;
  const std::uint32_t send_depth = planning.stream.queues.send_depth;
  Pace pace{.limiter = options.limiter.value_or(Limiter::software),
            .per_second = messages_per_second(planning, size),
            .burst_is_given = options.burst_size > 0,
            .typical_bytes = options.typical_bytes.value_or(0),
            .limiter_is_given = options.limiter.has_value()};
  if (pace.per_second < 1e-3 || pace.per_second > 1e15)
    throw Error(fmt::format("{} is outside 0.001 to 1e15 messages a second",
                            planning.is_measured() ? "--rate_limit" : "--background-rate"));

  pace.burst =
      options.test.is_latency() ? send_depth : Pace::usual_burst(pace.per_second, send_depth);
  if (pace.burst_is_given) pace.burst = *options.burst_size;
  if (!options.test.raw || !pace.burst_is_given)
    pace.burst = static_cast<std::uint32_t>(round_up(pace.burst, options.post_list.value_or(1)));
  choose_limiter(options, capabilities, pace);
  return pace;
}

void check_rate(const Options& options) {
  const bool bursts = options.test.metric == Metric::burst_latency;

  refuse_if(options.burst_size > 0 && !options.rate_limit && !bursts && !options.loss_goal_percents,
            "--burst_size needs --rate_limit");
  refuse_if(options.limiter == Limiter::packet_pacing && !options.test.raw,
            "--rate_limit_type PP is only for the raw Ethernet tools");
  refuse_both(options.limiter == Limiter::packet_pacing && options.sizes &&
                  (options.rate_unit == RateUnit::messages || options.rate_is_percent),
              "--rate_limit_type PP", "--sizes and --rate_units p or a percentage",
              "the adapter paces one bit rate");
  refuse_both(options.rate_is_percent && options.rate_unit, "--rate_units",
              "a --rate_limit in percent", "that is of the line rate");
  refuse_if(options.typical_bytes > 0 && options.limiter != Limiter::packet_pacing,
            "--typical_pkt_size needs --rate_limit_type PP");
  refuse_both(options.forwards && options.rate_limit && options.limiter != Limiter::packet_pacing,
              "--mac_fwd", "a --rate_limit in software", "the sender sets the rate");
}

void plan_rate(const Planning& planning) {
  const auto& [options, side, capabilities, own, peer, agreed, plan, stream] = planning;
  note_no_effect(planning, options.rate_unit && options.test.streams() && !options.rate_limit,
                 "--rate_units", "without --rate_limit");
  if (options.rate_limit || stream.workload.searches()) {
    for (const std::uint32_t size : stream.workload.sizes)
      stream.paces.push_back(pace_for(planning, size));
    stream.path.static_rate = stream.paces.front().static_rate;
  }
  if (!stream.raw) return;
  RawPlan& raw = *stream.raw;
  if (!stream.paces.empty()) raw.pace = stream.paces.back();
  raw.burst = raw.pace ? raw.pace->burst : stream.queues.send_depth;
  if (options.burst_size > 0) raw.burst = *options.burst_size;
}

Json describe_pace(const StreamPlan& stream) {
  if (stream.paces.empty()) return nullptr;
  return {{"limiter", name_in(limiter_names, stream.paces.front().limiter)},
          {"burst", stream.paces.front().burst}};
}

}  // namespace

// clang-format off
Feature rate_feature() {
  return {.title = "Rate", .options = {
    {.name = "rate_limit",
     .value = rate_or_percentage(),
     .tools = streams, .raw_scope = Scope::shared,
     .help = "Send at this rate, or at a percentage of the line rate, such as 50%"},
    {.name = "rate_units", .value = choice(&Options::rate_unit, rate_unit_names), .tools = streams,
     .elsewhere = Elsewhere::noted, .raw_scope = Scope::shared,
     .help = "MiB/s, Gbit/s or messages per second (default g)"},
    {.name = "rate_limit_type", .value = choice(&Options::limiter, limiter_names), .tools = streams,
     .needs = "rate_limit",
     .help = "HW is InfiniBand's static rate, and SW sends timed bursts (default: HW where it can run)",
     .raw_help = "SW sends timed bursts (default), and PP is the adapter's packet pacing"},
    {.name = "burst_size", .value = integer(&Options::burst_size, {0, int_max}), .tools = streams,
     .raw_scope = Scope::shared,
     .help = "Messages that are sent back to back (default: --tx-depth, but for bandwidth at most a millisecond's)"},
    {.name = "typical_pkt_size",
     .value = integer(&Options::typical_bytes, {0, 65535}, Quantity::bytes), .tools = paced,
     .level = Level::mock,
     .help = "A hint for packet pacing (default: the adapter's)"},
  }, .settings = {
    {"pace", describe_pace},
  }, .check = check_rate, .plan = plan_rate};
}
// clang-format on

}  // namespace perftest
