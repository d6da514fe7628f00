#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "util/names.h"
#include "workload/test.h"

namespace perftest {

// What a device's name says after "ofi:".
struct FabricName {
  static constexpr std::string_view prefix = "ofi:";

  std::string provider;
  std::optional<std::string> domain;

  [[nodiscard]] static std::optional<FabricName> in(std::string_view device) {
    if (!device.starts_with(prefix)) return std::nullopt;
    device.remove_prefix(prefix.size());
    const auto slash = device.find('/');
    FabricName name{.provider = std::string(device.substr(0, slash))};
    if (slash != std::string_view::npos) name.domain = device.substr(slash + 1);
    return name;
  }
};

// The order is that of preference.
inline constexpr std::array endpoint_types{Transport::rdm, Transport::msg, Transport::dgram};

// What has happened to a message by the time that it completes. See fi_cq(3).
enum class CompletionLevel : std::uint8_t { inject, transmit, delivery };
inline constexpr auto completion_level_names =
    name_table<CompletionLevel>({{CompletionLevel::inject, "inject"},
                                 {CompletionLevel::transmit, "transmit"},
                                 {CompletionLevel::delivery, "delivery"}});

// Whose completions may be at other times than the messages' arrivals.
enum class Buffering : std::uint8_t {
  none,
  at_sender,    // A message that has completed may still wait in a buffer on its way.
  at_receiver,  // The sender's are acknowledged, and the receiver's may come late and in bunches.
};

// What a provider may lack. The names are those of libfabric's manual.
enum class FabricFeature : std::uint8_t {
  tagged,
  rma,
  atomics,
  device_memory,
  cq_data,
  inject_complete,
  transmit_complete,
  delivery_complete,
  data_order,
  atomic_order,
};
inline constexpr auto fabric_feature_names =
    name_table<FabricFeature>({{FabricFeature::tagged, "FI_TAGGED"},
                               {FabricFeature::rma, "FI_RMA"},
                               {FabricFeature::atomics, "FI_ATOMIC"},
                               {FabricFeature::device_memory, "FI_HMEM"},
                               {FabricFeature::cq_data, "FI_REMOTE_CQ_DATA"},
                               {FabricFeature::inject_complete, "FI_INJECT_COMPLETE"},
                               {FabricFeature::transmit_complete, "FI_TRANSMIT_COMPLETE"},
                               {FabricFeature::delivery_complete, "FI_DELIVERY_COMPLETE"},
                               {FabricFeature::data_order, "FI_ORDER_DATA"},
                               {FabricFeature::atomic_order, "FI_ORDER_ATOMIC_WAW"}});

[[nodiscard]] constexpr FabricFeature feature_for(CompletionLevel level) {
  if (level == CompletionLevel::inject) return FabricFeature::inject_complete;
  return level == CompletionLevel::transmit ? FabricFeature::transmit_complete
                                            : FabricFeature::delivery_complete;
}

// Every endpoint can send, so sends need no feature.
[[nodiscard]] constexpr std::optional<FabricFeature> feature_for(Verb verb) {
  if (verb == Verb::send) return std::nullopt;
  return verb == Verb::atomic ? FabricFeature::atomics : FabricFeature::rma;
}

// What one type of endpoint of one domain can do.
struct EndpointCapabilities {
  static constexpr std::uint32_t unlimited = std::numeric_limits<std::int32_t>::max();

  Transport type = Transport::rdm;
  // This may be the named provider under a utility provider, such as "tcp;ofi_rxm" for "tcp".
  std::string provider;
  std::set<FabricFeature> features;
  std::uint32_t max_message_bytes = unlimited;
  std::uint32_t inject_bytes = 0;
  std::uint32_t max_queue_depth = unlimited;
  std::uint32_t max_sge = unlimited;  // This leaves out the entry of a prefix.
  bool has_prefix = false;
  bool injects_write_data = true;
  bool overlaps_atomics = true;  // More than one atomic operation may be in flight.
  // So many datagrams can wait for this side, if its posted receives do not decide that.
  std::optional<std::uint32_t> receive_room;

  [[nodiscard]] bool has(FabricFeature feature) const { return features.contains(feature); }
};

// What the peer must know of one type of endpoint, so that both sides make the same plan.
struct EndpointOffer {
  std::string type;
  std::string provider;
  std::uint32_t max_message_bytes = EndpointCapabilities::unlimited;
  std::uint32_t max_slots = EndpointCapabilities::unlimited;
  bool has_cq_data = false;
  bool orders_data = false;
  bool orders_atomics = false;
  bool carries_credits = false;  // It is RDM, and can inject a tagged message of 8 bytes.
  bool overlaps_atomics = true;
};

// The part of a stream's plan that only libfabric has.
struct FabricPlan {
  static constexpr std::uint32_t number_bytes = 4;
  static constexpr std::uint32_t credit_receives = 8;  // An endpoint keeps so many posted.

  EndpointOffer agreed;  // It holds what both sides can do.
  CompletionLevel completion = CompletionLevel::transmit;
  bool is_tagged = false;
  // Without remote CQ data, a message's number is sent in front of it.
  bool sends_number_in_front = false;
  bool has_credits = false;  // The receiver of a stream of sends holds its sender back.

  // rxm may crash if it is closed with a large message on its way.
  [[nodiscard]] bool must_be_idle_to_close() const { return agreed.provider.ends_with(";ofi_rxm"); }
};

}  // namespace perftest
