#include "options/endpoint_choice.h"

#include <fmt/format.h>

#include <algorithm>

#include "options/features/features.h"

namespace perftest {
namespace {

// An echo holds two receives for each slot, and a list of receives may wait unposted.
EndpointOffer offer_of(const Options& options, const EndpointCapabilities& endpoint) {
  const std::uint32_t list = options.receive_list > 1U ? *options.receive_list : 0;
  const std::uint32_t depth = endpoint.max_queue_depth - std::min(endpoint.max_queue_depth, list);
  return {.type = std::string(name_in(transport_names, endpoint.type)),
          .provider = endpoint.provider,
          .max_message_bytes = endpoint.max_message_bytes,
          .max_slots = std::max(std::min(depth / 2, endpoint.receive_room.value_or(depth)), 1U),
          .has_cq_data = endpoint.has(FabricFeature::cq_data),
          .orders_data = endpoint.has(FabricFeature::data_order),
          .orders_atomics = endpoint.has(FabricFeature::atomic_order),
          .carries_credits = endpoint.type == Transport::rdm &&
                             endpoint.has(FabricFeature::tagged) &&
                             endpoint.inject_bytes >= sizeof(std::uint64_t),
          .overlaps_atomics = endpoint.overlaps_atomics};
}

std::optional<EndpointOffer> common_to(EndpointOffer own, const std::optional<Offer>& peer) {
  if (!peer) return own;
  const auto theirs = std::ranges::find_if(peer->endpoints, [&](const EndpointOffer& each) {
    return each.type == own.type && each.provider == own.provider;
  });
  if (theirs == peer->endpoints.end()) return std::nullopt;
  own.max_message_bytes = std::min(own.max_message_bytes, theirs->max_message_bytes);
  own.max_slots = std::min(own.max_slots, theirs->max_slots);
  own.has_cq_data = own.has_cq_data && theirs->has_cq_data;
  own.orders_data = own.orders_data && theirs->orders_data;
  own.orders_atomics = own.orders_atomics && theirs->orders_atomics;
  own.carries_credits = own.carries_credits && theirs->carries_credits;
  own.overlaps_atomics = own.overlaps_atomics && theirs->overlaps_atomics;
  return own;
}

bool writes_with_data(const Options& options, const EndpointOffer& agreed) {
  return options.test.verb == Verb::write &&
         (options.has_immediate() || (options.test.is_latency() && !agreed.orders_data));
}

std::string list_of(const std::vector<EndpointOffer>& offers) {
  std::vector<std::string> texts(offers.size());
  std::ranges::transform(offers, texts.begin(), [](const EndpointOffer& offer) {
    return fmt::format("{} on {}", offer.type, offer.provider);
  });
  return texts.empty() ? "none" : join(texts, ", ");
}

[[noreturn]] void refuse_type(const Options& options, const Capabilities& capabilities,
                              const std::optional<Offer>& peer) {
  const std::string own = list_of(offer_endpoints(options, capabilities));
  const auto type = options.transport ? name_in(transport_names, *options.transport) : "";
  if (options.transport && std::ranges::count(capabilities.endpoints, options.transport,
                                              &EndpointCapabilities::type) == 0)
    throw Error(fmt::format("{} lacks FI_EP_{}", capabilities.device, type), "it has " + own)
        .as_unsupported();
  throw Error(
      fmt::format("the two sides have no {}{}endpoint in common", type, type.empty() ? "" : " "),
      fmt::format("one has {}; the other has {}", own, peer ? list_of(peer->endpoints) : "none"),
      "use one release of libfabric on both, or name the whole provider")
      .as_unsupported();
}

}  // namespace

std::vector<EndpointOffer> offer_endpoints(const Options& options,
                                           const Capabilities& capabilities) {
  std::vector<EndpointOffer> offers(capabilities.endpoints.size());
  std::ranges::transform(capabilities.endpoints, offers.begin(),
                         [&](const auto& endpoint) { return offer_of(options, endpoint); });
  return offers;
}

Capabilities with_endpoint_chosen(const Options& options, Capabilities capabilities,
                                  const std::optional<Offer>& peer) {
  if (!options.uses_fabric) return capabilities;
  if (capabilities.endpoints.empty()) {
    // No device is open yet, so nothing is refused.
    capabilities.agreed_endpoint = {
        .type = std::string(name_in(transport_names, options.transport.value_or(Transport::rdm))),
        .has_cq_data = true,
        .orders_atomics = true};
    return capabilities;
  }
  // A utility provider is used only for a type that was asked for, and that the named one lacks.
  for (const EndpointCapabilities& endpoint : capabilities.endpoints) {
    const bool is_wanted = options.transport ? endpoint.type == options.transport
                                             : endpoint.provider == capabilities.provider;
    const auto agreed = common_to(offer_of(options, endpoint), peer);
    if (!is_wanted || !agreed) continue;
    capabilities.agreed_endpoint = agreed;
    const std::uint32_t number =
        sends_number_in_front(options, *agreed) ? FabricPlan::number_bytes : 0;
    capabilities.max_message_bytes = std::max(agreed->max_message_bytes, number + 1) - number;
    const std::uint32_t reserved =
        options.bidirectional && needs_credits(options, *agreed) ? FabricPlan::credit_receives : 0;
    capabilities.max_queue_depth =
        endpoint.max_queue_depth - std::min(endpoint.max_queue_depth, reserved);
    capabilities.max_sge = capabilities.max_sge_rd = endpoint.max_sge;
    EndpointCapabilities chosen = endpoint;
    if (writes_with_data(options, *agreed) && !chosen.injects_write_data) chosen.inject_bytes = 0;
    capabilities.inline_defaults.send = chosen.inject_bytes;
    capabilities.endpoints = {std::move(chosen)};
    return capabilities;
  }
  refuse_type(options, capabilities, peer);
}

}  // namespace perftest
