
#include "options/features/features.h"

namespace perftest {

namespace {

using namespace tools;

constexpr Tools probes{[](Test test) { return test.is_latency() && traffic.contains(test); },
                       "the latency tools"};
constexpr Tools raw_probes{[](Test test) { return test.raw && probes.contains(test); },
                           "the raw latency tools"};

Value background_rate() {
  const auto read = [](std::string_view input) -> std::optional<BackgroundRate> {
    constexpr auto gigabits =
        std::to_array<Unit>({{"", 1}, {"gbit/s", 1}, {"mbit/s", 1e-3}, {"kbit/s", 1e-6}, {"%", 1}});
    const auto amount = parse_scaled(input, gigabits);
    const bool is_percent = input.ends_with('%');
    if (!amount || *amount <= 0 || (is_percent && *amount > 100)) return std::nullopt;
    return BackgroundRate{*amount, is_percent};
  };
  return parsed(&Options::background_rate, "rate", "not a rate, such as 5Gbit/s, 200Mbit/s or 50%",
                read, [](BackgroundRate rate) {
                  return fmt::format("{}{}", rate.amount, rate.is_percent ? "%" : "Gbit/s");
                });
}

void check_background(const Options& options) {
  refuse_both(
      options.background_bytes && options.transport == Transport::srd && options.uses_post_send,
      "--background on SRD", "--use_old_post_send",
      "ibv_post_send cannot name the destination of a write");
  refuse_both(options.background_bytes && options.promiscuous, "--background", "--promiscuous",
              "each stream would receive the other's frames");
  refuse_both(options.background_bytes && options.test.raw && options.ethertype, "--background",
              "--ethertype", "no rule could tell the two streams apart");
  refuse_both(options.background_service_level && options.uses_xdp(), "--background-sl", "AF_XDP",
              "its frames pass no queueing discipline, so use --background-pcp");
  if (options.test.raw && options.background_bytes &&
      options.background_bytes < smallest_frame_bytes)
    throw Error(fmt::format("--background cannot be {}", *options.background_bytes),
                fmt::format("a frame has at least {} bytes", smallest_frame_bytes));
}

std::optional<Transport> transport_of_background(const Options& options) {
  if (options.uses_fabric)
    return options.transport == Transport::dgram ? Transport::rdm : options.transport;
  return options.transport == Transport::srd ? Transport::srd : Transport::rc;
}

}  // namespace

// The background stream inherits every option except those that describe the measured stream.
std::optional<Options> background_stream(const Options& options) {
  if (!options.background_bytes) return std::nullopt;
  Options stream = options;
  static_cast<StreamOptions&>(stream) = {.test = {.verb = Verb::write, .metric = Metric::bandwidth},
                                         .transport = transport_of_background(options),
                                         .size_bytes = options.background_bytes,
                                         .duration = std::chrono::seconds(int_max),
                                         .margin = Duration::zero(),
                                         .threads = 1};
  stream.device.reset();
  if (const auto rate = options.background_rate) {
    stream.rate_limit = rate->amount;
    stream.rate_is_percent = rate->is_percent;
    stream.limiter = Limiter::software;
  }
  if (options.test.raw) {
    stream.test = {.verb = Verb::send, .metric = Metric::bandwidth, .raw = true};
    stream.flows = stream.reply_every = stream.flows_burst = std::nullopt;
    stream.mtu_bytes.reset();
  }
  if (options.background_service_level) stream.service_level = options.background_service_level;
  if (options.background_traffic_class && options.cm_queues)
    stream.tos = options.background_traffic_class;
  else if (options.background_traffic_class)
    stream.traffic_class = options.background_traffic_class;
  return stream;
}

// clang-format off
Feature background_feature() {
  return {.title = "Background traffic", .options = {
    {.name = "background",
     .value = integer(&Options::background_bytes, {1, int_max}, Quantity::bytes), .tools = probes,
     .scope = Scope::shared, .peer = Peer::ours,
     .help = "While latency is measured, stream writes of this size from another thread",
     .raw_help = "While latency is measured, stream frames of this size to the server from another thread"},
    {.name = "background-rate", .value = background_rate(), .tools = probes, .scope = Scope::shared,
     .needs = "background",
     .help = "The rate of that stream, such as 5Gbit/s or 50% of the line rate (default: no limit)"},
    {.name = "background-sl", .value = integer(&Options::background_service_level, {0, 15}),
     .tools = probes, .api = Api::verbs, .scope = Scope::shared, .needs = "background",
     .excludes = {{"rdma_cm", "its route decides the service level, so use --background-tclass"}},
     .help = "The service level of that stream (default: that of -S)"},
    {.name = "background-tclass", .value = integer(&Options::background_traffic_class, {0, 255}),
     .tools = probes, .api = Api::verbs, .scope = Scope::shared, .needs = "background",
     .help = "Its traffic class, or with -R its type of service (default: that of the test)",
     .raw_help = "Its IPv4 TOS or IPv6 traffic class (default: that of -T)"},
    {.name = "background-pcp", .value = integer(&Options::background_vlan_priority, {0, 7}),
     .tools = raw_probes, .scope = Scope::shared, .needs = "background",
     .help = "Its VLAN priority (default: that of the test). Like --vlan_pcp, it adds a tag"},
  }, .check = check_background};
}
// clang-format on

}  // namespace perftest
