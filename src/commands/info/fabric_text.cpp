#include "commands/info/fabric_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "output/json.h"
#include "util/text.h"
#include "util/units.h"

namespace perftest {
namespace {

// The names are those in the middle of the tools' names.
std::vector<std::string> tests_of(const EndpointCapabilities& endpoint) {
  std::vector<std::string> tests{"send"};
  if (endpoint.has(FabricFeature::rma)) tests.insert(tests.end(), {"write", "read"});
  if (endpoint.has(FabricFeature::atomics)) tests.emplace_back("atomic");
  return tests;
}

std::vector<std::string> extras_of(const EndpointCapabilities& endpoint) {
  std::vector<std::string> extras;
  for (const auto& [feature, name] : std::to_array<std::pair<FabricFeature, const char*>>(
           {{FabricFeature::tagged, "tagged"},
            {FabricFeature::cq_data, "immediate"},
            {FabricFeature::device_memory, "GPU"}}))
    if (endpoint.has(feature)) extras.emplace_back(name);
  return extras;
}

std::vector<std::string> levels_of(const EndpointCapabilities& endpoint) {
  std::vector<std::string> levels;
  for (const auto& [level, name] : completion_level_names)
    if (endpoint.has(feature_for(level))) levels.emplace_back(name);
  return levels;
}

Json endpoint_json(const EndpointCapabilities& endpoint) {
  Json features = Json::array();
  for (const FabricFeature feature : endpoint.features)
    features.push_back(name_in(fabric_feature_names, feature));
  const bool is_limited = endpoint.max_message_bytes != EndpointCapabilities::unlimited;
  return {{"type", name_in(transport_names, endpoint.type)},
          {"tests", tests_of(endpoint)},
          {"completion_levels", levels_of(endpoint)},
          {"capabilities", std::move(features)},
          {"inject_bytes", endpoint.inject_bytes},
          {"max_message_bytes", is_limited ? Json(endpoint.max_message_bytes) : Json()}};
}

}  // namespace

// A provider has a domain for each interface or adapter, so those that are alike share a row.
std::string fabric_table(const FabricInventory& inventory) {
  if (inventory.absence) return fmt::format("libfabric: {}\n\n", *inventory.absence);
  if (inventory.domains.empty())
    return fmt::format("libfabric {}: no provider can run here\n\n", inventory.version);
  std::vector<Cells> rows{
      {"libfabric " + inventory.version, "Endpoint", "Tests", "Also", "Completion", "Domains"}};
  for (const FabricDomain& domain : inventory.domains) {
    for (const EndpointCapabilities& endpoint : domain.endpoints) {
      Cells cells{std::string(FabricName::prefix) + printable(domain.provider),
                  std::string(name_in(transport_names, endpoint.type)),
                  join(tests_of(endpoint), " "), join(extras_of(endpoint), " "),
                  join(levels_of(endpoint), " ")};
      const auto alike = std::ranges::find_if(rows, [&](const Cells& row) {
        return std::equal(cells.begin(), cells.end(), row.begin());
      });
      if (alike != rows.end()) {
        alike->back() += ' ' + printable(domain.name);
        continue;
      }
      cells.push_back(printable(domain.name));
      rows.push_back(std::move(cells));
    }
  }
  std::stable_sort(rows.begin() + 1, rows.end(), [](const Cells& one, const Cells& other) {
    return one.front() < other.front();
  });
  return in_columns(rows) + '\n';
}

std::string fabric_json(const FabricInventory& inventory) {
  Json domains = Json::array();
  for (const FabricDomain& domain : inventory.domains) {
    Json endpoints = Json::array();
    for (const EndpointCapabilities& endpoint : domain.endpoints)
      endpoints.push_back(endpoint_json(endpoint));
    domains.push_back(
        {{"device", fmt::format("{}{}/{}", FabricName::prefix, domain.provider, domain.name)},
         {"provider", domain.provider},
         {"domain", domain.name},
         {"endpoints", std::move(endpoints)}});
  }
  return json_text({{"version", inventory.absence ? Json() : Json(inventory.version)},
                    {"problem", json_of(inventory.absence)},
                    {"domains", std::move(domains)}});
}

}  // namespace perftest
