#include "backend/fabric/providers.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "backend/fabric/provider_quirks.h"

namespace perftest {
namespace {

// libfabric 2 warns at any use of the name FI_ORDER_DATA, but older providers still promise it.
constexpr std::uint64_t order_data = std::uint64_t{1} << 16U;

// Two of EFA's fabrics share one provider and one domain, and have different limits.
constexpr std::string_view efa_direct = "efa-direct";

constexpr auto fabric_types = std::to_array<std::pair<Transport, fi_ep_type>>(
    {{Transport::rdm, FI_EP_RDM}, {Transport::msg, FI_EP_MSG}, {Transport::dgram, FI_EP_DGRAM}});

Info hints_for(const ProviderQuery& query, fi_ep_type type) {
  Info hints = copy_of(nullptr);
  hints->caps = query.caps;
  hints->mode = FI_CONTEXT | FI_CONTEXT2 | FI_RX_CQ_DATA;
  // EFA's reliable endpoints would take a prefix too, if it were offered, and then inject nothing.
  if (type == FI_EP_DGRAM) hints->mode |= FI_MSG_PREFIX;
  hints->tx_attr->op_flags = query.op_flags;
  hints->tx_attr->msg_order = hints->rx_attr->msg_order = query.msg_order;
  hints->ep_attr->type = type;
  fi_domain_attr& domain = *hints->domain_attr;
  domain.mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY |
                   FI_MR_ENDPOINT | FI_MR_HMEM;
  domain.threading = FI_THREAD_DOMAIN;
  // Both ends always poll, and a provider's own thread would compete with them for a core.
  domain.data_progress = FI_PROGRESS_MANUAL;
  if (query.needs_cq_data) domain.cq_data_size = sizeof(std::uint32_t);
  if (!query.provider.empty())
    hints->fabric_attr->prov_name =
        strdup(query.provider == efa_direct ? "efa" : query.provider.c_str());
  return hints;
}

std::uint32_t as_limit(std::size_t value) {
  return static_cast<std::uint32_t>(std::min<std::size_t>(value, EndpointCapabilities::unlimited));
}

void read_limits(const fi_info& info, std::uint64_t caps, EndpointCapabilities& endpoint) {
  const bool is_for_rma = (caps & FI_RMA) != 0;
  const bool has_prefix = prefixes_of(info).send > 0;
  endpoint.max_message_bytes = as_limit(info.ep_attr->max_msg_size);
  const ProviderQuirks quirks = quirks_of(provider_of(info));
  const bool injects = !has_prefix && (quirks.injects_writes || !is_for_rma);
  // A prefix takes a scatter/gather entry of its own, which fi_inject does not have.
  endpoint.inject_bytes = injects ? as_limit(info.tx_attr->inject_size) : 0;
  endpoint.max_sge = std::max(as_limit(info.tx_attr->iov_limit), 1U) - (has_prefix ? 1 : 0);
  endpoint.has_prefix = has_prefix;
  endpoint.max_queue_depth = as_limit(std::min(info.tx_attr->size, info.rx_attr->size));
  endpoint.overlaps_atomics = quirks.overlaps_atomics;
  endpoint.receive_room = quirks.receive_room;
  endpoint.injects_write_data = quirks.write_data != WriteData::no_inject;
  endpoint.features.erase(FabricFeature::cq_data);
  if (info.domain_attr->cq_data_size >= sizeof(std::uint32_t) &&
      (quirks.write_data != WriteData::none || !is_for_rma))
    endpoint.features.insert(FabricFeature::cq_data);
  if ((info.rx_attr->comp_order & order_data) != 0)
    endpoint.features.insert(FabricFeature::data_order);
}

// Calls `use` for each type of endpoint in each domain that answers the query, with its best entry.
void for_each_endpoint(std::vector<FabricDomain>& domains, const ProviderQuery& query,
                       const auto& use) {
  ProviderEntries entries = find_entries(query);
  std::ranges::reverse(entries.each);
  for (const fi_info* info : entries.each)
    for (FabricDomain& domain : domains)
      if (domain.name == info->domain_attr->name && domain.provider == provider_of(*info))
        for (EndpointCapabilities& endpoint : domain.endpoints)
          if (endpoint.type == type_of(*info)) use(*info, endpoint);
}

std::vector<FabricDomain> list_domains(const std::string& provider) {
  std::vector<FabricDomain> domains;
  const ProviderEntries entries = find_entries({.provider = provider});
  for (const fi_info* info : entries.each) {
    const FabricDomain found{.provider = provider_of(*info), .name = info->domain_attr->name};
    auto domain = std::ranges::find_if(domains, [&](const FabricDomain& each) {
      return each.provider == found.provider && each.name == found.name;
    });
    if (domain == domains.end()) domain = domains.insert(domain, found);
    if (std::ranges::count(domain->endpoints, type_of(*info), &EndpointCapabilities::type) > 0)
      continue;
    read_limits(*info, FI_MSG,
                domain->endpoints.emplace_back(
                    EndpointCapabilities{.type = type_of(*info), .provider = found.provider}));
    std::ranges::sort(domain->endpoints, {}, &EndpointCapabilities::type);
  }
  return domains;
}

// Nothing acknowledges a datagram, so it completes once it has been handed to the network. That is
// the transmit level, whether or not the provider lists it.
void fit_levels_to_datagrams(EndpointCapabilities& endpoint) {
  endpoint.features.erase(FabricFeature::delivery_complete);
  if (!endpoint.has(FabricFeature::inject_complete))
    endpoint.features.insert(FabricFeature::transmit_complete);
}

void add_entries(ProviderEntries& entries, const ProviderQuery& query, fi_ep_type type) {
  const FabricLibrary& library = fabric_library();
  fi_info* list = nullptr;
  const int code = library.getinfo(library.api_version(), nullptr, nullptr, 0,
                                   hints_for(query, type).get(), &list);
  if (code == -FI_ENODATA) return;
  check_fabric_call(code, "list its providers");
  entries.lists.emplace_back(list);
  for (const fi_info* info = list; info != nullptr; info = info->next)
    if (info->domain_attr->name != nullptr && info->ep_attr->type == type &&
        (type == FI_EP_RDM || !quirks_of(provider_of(*info)).has_only_rdm))
      entries.each.push_back(info);
}

}  // namespace

// Each type is asked for by itself, since the modes differ and opx does not choose one.
ProviderEntries find_entries(const ProviderQuery& query) {
  ProviderEntries entries;
  for (const auto& [ours, theirs] : fabric_types)
    if (query.type.value_or(ours) == ours) add_entries(entries, query, theirs);
  return entries;
}

std::string provider_of(const fi_info& info) {
  const fi_fabric_attr& fabric = *info.fabric_attr;
  return fabric.name != nullptr && fabric.name == efa_direct ? fabric.name : fabric.prov_name;
}

Transport type_of(const fi_info& info) {
  return std::ranges::find(fabric_types, info.ep_attr->type,
                           &std::pair<Transport, fi_ep_type>::second)
      ->first;
}

// The mode of a direction narrows that of the whole. verbs wants a prefix only to receive.
Prefixes prefixes_of(const fi_info& info) {
  const bool is_narrowed = ((info.tx_attr->mode | info.rx_attr->mode) & FI_MSG_PREFIX) != 0;
  const auto bytes_for = [&](std::uint64_t mode) {
    return ((is_narrowed ? mode : info.mode) & FI_MSG_PREFIX) != 0
               ? as_limit(info.ep_attr->msg_prefix_size)
               : 0;
  };
  return {.send = bytes_for(info.tx_attr->mode), .receive = bytes_for(info.rx_attr->mode)};
}

std::uint64_t flag_of(CompletionLevel level) {
  if (level == CompletionLevel::inject) return FI_INJECT_COMPLETE;
  return level == CompletionLevel::transmit ? FI_TRANSMIT_COMPLETE : FI_DELIVERY_COMPLETE;
}

// Every test starts with an exchange of messages, so all need FI_MSG.
std::uint64_t caps_for(Verb verb, bool has_device_memory) {
  const std::uint64_t one_sided = verb == Verb::atomic ? FI_ATOMIC : FI_RMA;
  return FI_MSG | (verb == Verb::send ? 0 : one_sided) | (has_device_memory ? FI_HMEM : 0);
}

std::vector<FabricDomain> find_domains(const std::string& provider, std::uint64_t caps) {
  std::vector<FabricDomain> domains = list_domains(provider);
  if (domains.empty()) return domains;
  if (caps != FI_MSG)
    for_each_endpoint(
        domains, {.provider = provider, .caps = caps},
        [caps](const fi_info& info, auto& endpoint) { read_limits(info, caps, endpoint); });

  // A provider reports a capability only when it is asked for.
  using Probe = std::pair<FabricFeature, ProviderQuery>;
  for (auto [feature, query] : std::to_array<Probe>(
           {{FabricFeature::tagged, {.caps = FI_MSG | FI_TAGGED}},
            {FabricFeature::rma, {.caps = FI_MSG | FI_RMA}},
            {FabricFeature::atomics, {.caps = FI_MSG | FI_ATOMIC}},
            {FabricFeature::device_memory, {.caps = FI_MSG | FI_HMEM}},
            {FabricFeature::atomic_order, {.caps = caps | FI_ATOMIC, .msg_order = atomic_order}},
            {FabricFeature::inject_complete, {.op_flags = FI_INJECT_COMPLETE}},
            {FabricFeature::transmit_complete, {.op_flags = FI_TRANSMIT_COMPLETE}},
            {FabricFeature::delivery_complete, {.op_flags = FI_DELIVERY_COMPLETE}}})) {
    query.provider = provider;
    for_each_endpoint(domains, query, [found = feature](const fi_info&, auto& endpoint) {
      endpoint.features.insert(found);
    });
  }
  for (FabricDomain& domain : domains)
    for (EndpointCapabilities& endpoint : domain.endpoints) {
      if (endpoint.type == Transport::dgram) fit_levels_to_datagrams(endpoint);
      if (quirks_of(domain.provider).ignores_send_delivery && (caps & (FI_RMA | FI_ATOMIC)) == 0)
        endpoint.features.erase(FabricFeature::delivery_complete);
    }
  return domains;
}

FabricInventory take_fabric_inventory() try {
  return {.version = fabric_library().version_text(), .domains = find_domains({}, FI_MSG)};
} catch (const Error& problem) {
  return {.absence = problem.what()};
}

}  // namespace perftest
