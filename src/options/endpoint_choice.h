#pragma once

#include <optional>
#include <vector>

#include "options/options.h"
#include "workload/capabilities.h"
#include "workload/offer.h"

namespace perftest {

// What this side tells the peer of each type of libfabric endpoint.
[[nodiscard]] std::vector<EndpointOffer> offer_endpoints(const Options& options,
                                                         const Capabilities& capabilities);

// Chooses the type of endpoint for a stream, and returns the capabilities with its limits. Those of
// a verbs device come back unchanged.
[[nodiscard]] Capabilities with_endpoint_chosen(const Options& options, Capabilities capabilities,
                                                const std::optional<Offer>& peer);

}  // namespace perftest
