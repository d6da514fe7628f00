#include "backend/fabric/fabric_port.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "backend/fabric/providers.h"
#include "host/machine.h"
#include "host/sysfs.h"
#include "util/mapping.h"
#include "util/text.h"

namespace perftest {
namespace {

std::string list_of(const std::vector<FabricDomain>& domains, std::string FabricDomain::* member) {
  std::vector<std::string> names;
  for (const FabricDomain& domain : domains)
    if (std::ranges::count(names, domain.*member) == 0) names.push_back(domain.*member);
  return names.empty() ? "none" : printable(join(names, ", "));
}

[[noreturn]] void refuse_provider(const std::string& provider) {
  const bool is_filtered = std::getenv("FI_PROVIDER") != nullptr;
  throw Error(fmt::format("libfabric {} has no provider '{}' that can run here",
                          fabric_library().version_text(), printable(provider, longest_shown)),
              "it has " + list_of(find_domains({}, FI_MSG), &FabricDomain::provider),
              is_filtered
                  ? "unset FI_PROVIDER, which hides the others"
                  : "a provider shows only where its adapter is; FI_LOG_LEVEL=info says why "
                    "one does not");
}

// The named provider's own endpoints come first. A utility provider adds the types that it lacks.
std::vector<EndpointCapabilities> endpoints_of(const FabricName& name, std::uint64_t caps) {
  std::vector<FabricDomain> domains = find_domains(name.provider, caps);
  const auto is_own = [&](const FabricDomain& domain) { return domain.provider == name.provider; };
  if (std::ranges::none_of(domains, is_own)) refuse_provider(name.provider);
  std::erase_if(domains, [&](const FabricDomain& domain) {
    return !is_own(domain) && !domain.provider.starts_with(name.provider + ';');
  });
  std::ranges::stable_sort(domains, std::greater{}, is_own);
  const std::string all = list_of(domains, &FabricDomain::name);
  std::vector<EndpointCapabilities> endpoints;
  for (const FabricDomain& domain : domains)
    for (const EndpointCapabilities& endpoint : domain.endpoints)
      if (name.domain.value_or(domain.name) == domain.name &&
          std::ranges::count(endpoints, endpoint.type, &EndpointCapabilities::type) == 0)
        endpoints.push_back(endpoint);
  if (endpoints.empty())
    throw Error(fmt::format("libfabric's provider {} has no domain '{}'", name.provider,
                            printable(name.domain.value_or(""), longest_shown)),
                "it has " + all);
  std::ranges::sort(endpoints, {}, &EndpointCapabilities::type);
  return endpoints;
}

// Only a provider that drives a PCI function itself has the adapter's rate and place.
void add_adapter(const FabricName& name, PortInfo& port) {
  const ProviderEntries entries = find_entries({.provider = name.provider});
  const auto found = std::ranges::find_if(entries.each, [&](const fi_info* info) {
    return !name.domain || name.domain == info->domain_attr->name;
  });
  if (found != entries.each.end()) port.sysfs_path = sysfs_path_of(**found);
  if (port.sysfs_path.empty()) return;
  const fid_nic* const nic = (*found)->nic;
  port.is_hardware = exists((port.sysfs_path + "/device/vendor").c_str());
  if (nic->device_attr->firmware != nullptr) port.firmware = nic->device_attr->firmware;
  if (port.is_hardware && nic->link_attr != nullptr && nic->link_attr->speed > 0)
    port.link_bits_per_second = static_cast<double>(nic->link_attr->speed);
}

}  // namespace

std::string sysfs_path_of(const fi_info& info) {
  const fid_nic* const nic = info.nic;
  if (nic == nullptr || nic->device_attr == nullptr || nic->device_attr->name == nullptr) return {};
  for (const char* folder : {"/sys/class/infiniband/", "/sys/class/cxi/"})
    if (std::string path = folder + std::string(nic->device_attr->name); exists(path.c_str()))
      return path;
  return {};
}

PortInfo find_fabric_port(const std::string& device, std::uint64_t caps) {
  const FabricName name = FabricName::in(device).value();
  PortInfo port{.device = device, .kind = DeviceKind::libfabric, .is_hardware = false};
  Capabilities& capabilities = port.capabilities;
  capabilities.device = device;
  capabilities.provider = name.provider;
  capabilities.endpoints = endpoints_of(name, caps);
  add_adapter(name, port);
  capabilities.link_bits_per_second = port.link_bits_per_second;
  capabilities.page_bytes = static_cast<std::uint32_t>(page_bytes());
  capabilities.cache_line_bytes = cache_line_bytes();
  capabilities.memory_bytes = available_memory_bytes();
  capabilities.has_cycle_counter = has_steady_cycle_counter();
  return port;
}

}  // namespace perftest
