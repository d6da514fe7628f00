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
  if (options.rate_unit.value_or(RateUnit::gigabits) != RateUnit::gigabits)
    return "it needs --rate_units g";
  if (static_rate_for(*options.rate_limit) == 0)
    return "--rate_limit must be 2.5, 5, 10, 14, 20, 25, 28, 30, 40, 50, 56, 60, 80, 100, 112, "
           "120, 168, 200, 300, 400 or 600";
  return nullptr;
}

void choose_limiter(const Options& options, const Capabilities& capabilities, Pace& pace) {
  if (options.limiter == Limiter::packet_pacing && capabilities.is_af_packet)
    throw Error("--rate_limit_type PP needs an adapter",
                capabilities.device + " is reached through AF_PACKET", "use --rate_limit_type SW");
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

double messages_per_unit(RateUnit unit, std::uint32_t size) {
  if (unit == RateUnit::messages) return 1;
  return (unit == RateUnit::mebibytes ? double{mebibyte} : 1e9 / 8) / size;
}

Pace pace_for(const Options& options, const Capabilities& capabilities, std::uint32_t size,
              std::uint32_t send_depth) {
  const RateUnit unit = options.rate_unit.value_or(RateUnit::gigabits);
  Pace pace{.limiter = options.limiter.value_or(Limiter::software),
            .per_second = *options.rate_limit * messages_per_unit(unit, size),
            .burst_is_given = options.burst_size > 0,
            .typical_bytes = options.typical_bytes.value_or(0),
            .limiter_is_given = options.limiter.has_value()};
  refuse_if(pace.per_second < 1e-3 || pace.per_second > 1e15,
            "--rate_limit is outside 0.001 to 1e15 messages a second");

  // A burst that lasts longer than a millisecond would show in the rate of a short window.
  pace.burst =
      options.test.is_latency()
          ? send_depth
          : static_cast<std::uint32_t>(std::clamp<double>(pace.per_second / 1000, 1, send_depth));
  if (pace.burst_is_given) pace.burst = *options.burst_size;
  if (!options.test.raw || !pace.burst_is_given)
    pace.burst = static_cast<std::uint32_t>(round_up(pace.burst, options.post_list.value_or(1)));
  choose_limiter(options, capabilities, pace);
  return pace;
}

void check_rate(const Options& options) {
  const bool bursts = options.test.metric == Metric::burst_latency;

  refuse_if(options.burst_size > 0 && !options.rate_limit && !bursts,
            "--burst_size needs --rate_limit");
  refuse_if(options.limiter == Limiter::packet_pacing && !options.test.raw,
            "--rate_limit_type PP is only for the raw Ethernet tools");
  refuse_both(options.limiter == Limiter::packet_pacing && options.sizes &&
                  options.rate_unit == RateUnit::messages,
              "--rate_limit_type PP", "--sizes and --rate_units p",
              "the adapter paces one bit rate");
  refuse_if(options.typical_bytes > 0 && options.limiter != Limiter::packet_pacing,
            "--typical_pkt_size needs --rate_limit_type PP");
  refuse_both(options.forwards && options.rate_limit && options.limiter != Limiter::packet_pacing,
              "--mac_fwd", "a --rate_limit in software", "the sender sets the rate");
}

void plan_rate(const Planning& planning) {
  const auto& [options, side, capabilities, own, peer, agreed, plan, stream] = planning;
  note_no_effect(planning, options.rate_unit && options.test.streams() && !options.rate_limit,
                 "--rate_units", "without --rate_limit");
  if (options.rate_limit) {
    for (const std::uint32_t size : stream.workload.sizes)
      stream.paces.push_back(pace_for(options, capabilities, size, stream.queues.send_depth));
    stream.path.static_rate = stream.paces.front().static_rate;
  }
  if (!stream.raw) return;
  RawPlan& raw = *stream.raw;
  if (options.rate_limit) raw.pace = stream.paces.back();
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
     .value = real(&Options::rate_limit, "rate", 1e-12, "not a number above 0; --rate_units gives its unit"),
     .tools = streams,
     .help = "Send at this rate"},
    {.name = "rate_units", .value = choice(&Options::rate_unit, rate_unit_names), .tools = streams,
     .elsewhere = Elsewhere::noted,
     .help = "MiB/s, Gbit/s or messages per second (default g)"},
    {.name = "rate_limit_type", .value = choice(&Options::limiter, limiter_names), .tools = streams,
     .needs = "rate_limit",
     .help = "HW is InfiniBand's static rate, and SW sends timed bursts (default: HW where it can run)",
     .raw_help = "SW sends timed bursts (default), and PP is the adapter's packet pacing"},
    {.name = "burst_size", .value = integer(&Options::burst_size, {0, int_max}), .tools = streams,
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
