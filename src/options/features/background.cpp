
#include "options/features/features.h"

namespace perftest {

namespace {

using namespace tools;

constexpr Tools probes{[](Test test) { return test.metric == Metric::latency && !test.raw; },
                       "the ib_*_lat tools"};

void check_background(const Options& options) {
  refuse_both(
      options.background_bytes && options.transport == Transport::srd && options.uses_post_send,
      "--background on SRD", "--use_old_post_send",
      "ibv_post_send cannot name the destination of a write");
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
     .help = "While latency is measured, stream writes of this size from another thread"},
    {.name = "background-sl", .value = integer(&Options::background_service_level, {0, 15}),
     .tools = probes, .api = Api::verbs, .scope = Scope::shared, .needs = "background",
     .excludes = {{"rdma_cm", "its route decides the service level, so use --background-tclass"}},
     .help = "The service level of that stream (default: that of -S)"},
    {.name = "background-tclass", .value = integer(&Options::background_traffic_class, {0, 255}),
     .tools = probes, .api = Api::verbs, .scope = Scope::shared, .needs = "background",
     .help = "Its traffic class, or with -R its type of service (default: that of the test)"},
  }, .check = check_background};
}
// clang-format on

}  // namespace perftest
