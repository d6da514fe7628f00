#include <algorithm>

#include "options/features/features.h"

namespace perftest {
namespace {

using namespace tools;

[[noreturn]] void refuse_without(FabricFeature feature, const std::string& what,
                                 const Planning& planning, const std::string& fix = {}) {
  throw Error(what + " cannot run",
              fmt::format("the {} endpoints of {} lack {}",
                          name_in(transport_names, planning.stream.workload.transport),
                          planning.capabilities.device, name_in(fabric_feature_names, feature)),
              fix.empty() ? "'perftest info' shows what each provider can run" : fix)
      .as_unsupported();
}

void check_fabric(const Options& options) {
  const bool has_endpoint_type = options.transport && is_fabric(*options.transport);
  if (options.transport && !options.test.raw && has_endpoint_type != options.uses_fabric)
    throw Error(fmt::format("--connection (-c) {} is only for {}",
                            name_in(transport_names, *options.transport),
                            has_endpoint_type ? "libfabric" : "verbs devices"),
                {}, has_endpoint_type ? "give -d ofi:PROVIDER" : "libfabric has RDM, MSG and DGRAM")
        .as_unsupported();
  if (!options.uses_fabric) return;
  refuse_if(options.test.raw, "the raw Ethernet tools do not run over libfabric",
            "name an adapter or an interface with --ib-dev (-d)");
  if (options.peer_device && !FabricName::in(*options.peer_device))
    throw Error("--peer-dev must be a libfabric device too", {}, "give it as ofi:PROVIDER/DOMAIN");
  refuse_both(
      options.transport == Transport::dgram && options.completion == CompletionLevel::delivery,
      "--completion delivery", "--connection (-c) DGRAM", "nothing acknowledges a datagram");
}

void plan_fabric(const Planning& planning) {
  const Options& options = planning.options;
  if (!options.uses_fabric) return;
  StreamPlan& stream = planning.stream;
  const EndpointOffer& agreed = planning.capabilities.agreed_endpoint.value();
  stream.fabric = {.agreed = agreed,
                   .completion = options.completion.value_or(CompletionLevel::transmit),
                   .is_tagged = options.tagged,
                   .sends_number_in_front = sends_number_in_front(options, agreed),
                   .has_credits = needs_credits(options, agreed)};
  // The last byte says that a write has arrived only if the provider places it last.
  if (stream.workload.watches_last_byte() && !agreed.orders_data) stream.workload.immediate = true;
}

void refuse_missing_features(const Planning& planning) {
  const StreamPlan& stream = planning.stream;
  const FabricPlan& fabric = *stream.fabric;
  const auto need = [&](bool is_needed, FabricFeature feature, const std::string& what) {
    if (is_needed && !planning.capabilities.endpoints.front().has(feature))
      refuse_without(feature, what, planning,
                     feature == FabricFeature::cq_data && fabric.agreed.provider == "cxi"
                         ? "it needs libfabric 2.5, and FI_CXI_ENABLE_WRITEDATA=1 on both sides"
                         : "");
  };
  if (const auto feature = feature_for(stream.workload.test.verb))
    need(true, *feature, planning.is_measured() ? stream.workload.test.tool() : "--background");
  need(fabric.is_tagged, FabricFeature::tagged, "--tagged");
  need(stream.memory.gpu && stream.memory.gpu->memory != CudaMemory::host,
       FabricFeature::device_memory, "GPU memory");
  need(planning.options.has_immediate(), FabricFeature::cq_data, "immediate data");
  need(stream.workload.immediate && !fabric.sends_number_in_front, FabricFeature::cq_data,
       stream.workload.test.tool());
  need(true, feature_for(fabric.completion),
       fmt::format("--completion {}", name_in(completion_level_names, fabric.completion)));
}

void finish_fabric(const Planning& planning) {
  const StreamPlan& stream = planning.stream;
  if (!stream.fabric || planning.capabilities.endpoints.empty()) return;
  refuse_missing_features(planning);
  const EndpointCapabilities& endpoint = planning.capabilities.endpoints.front();
  if (stream.queues.inline_bytes > endpoint.inject_bytes)
    throw Error(fmt::format("--inline_size (-I) of {} is too large", stream.queues.inline_bytes),
                fmt::format("the inject size of {} is {}", planning.capabilities.device,
                            endpoint.inject_bytes))
        .as_unsupported();
  if (stream.fabric->sends_number_in_front && !endpoint.has_prefix &&
      stream.queues.num_sge >= endpoint.max_sge)
    throw Error(fmt::format("--sge of {} is too many", stream.queues.num_sge),
                "each message's number takes one more entry")
        .as_unsupported();
  if (!stream.needs_acknowledgements()) return;
  if (!endpoint.has(FabricFeature::transmit_complete))
    refuse_without(FabricFeature::transmit_complete, "a bandwidth test", planning,
                   "nothing would show that the messages have arrived");
  refuse_if(std::ranges::count(stream.queues.cq_moderation, 1U) > 0,
            "--completion inject needs a --cq-mod (-Q) and a --tx-depth (-t) above 1",
            "one message in so many waits for the peer, so with 1 use --completion transmit");
}

Json describe_fabric(const StreamPlan& stream) {
  if (!stream.fabric) return nullptr;
  return {{"completion", name_in(completion_level_names, stream.fabric->completion)},
          {"tagged", stream.fabric->is_tagged}};
}

}  // namespace

bool sends_number_in_front(const Options& options, const EndpointOffer& agreed) {
  const bool is_numbered =
      options.verifies() || options.loads || (options.walk_bytes && options.test.is_ping_pong());
  return is_numbered && options.test.verb == Verb::send && !agreed.has_cq_data;
}

// --verify has credits of its own.
bool needs_credits(const Options& options, const EndpointOffer& agreed) {
  return agreed.carries_credits && options.test.verb == Verb::send && !options.test.is_latency() &&
         !options.verifies();
}

// clang-format off
Feature fabric_feature() {
  return {.title = "libfabric, with -d ofi:PROVIDER[/DOMAIN] and -c RDM, MSG or DGRAM", .options = {
    {.name = "tagged", .value = flag(&Options::tagged), .tools = verbs_sends, .api = Api::libfabric,
     .scope = Scope::shared,
     .help = "Send tagged messages"},
    {.name = "completion", .value = choice(&Options::completion, completion_level_names),
     .tools = verbs, .api = Api::libfabric, .scope = Scope::shared,
     .help = "What a completion means (default transmit). Giving it also makes 0 the default of -I"},
  }, .settings = {
    {"libfabric", describe_fabric},
  }, .check = check_fabric, .plan = plan_fabric, .finish = finish_fabric};
}
// clang-format on

}  // namespace perftest
