#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "backend/fabric/library.h"
#include "backend/fabric/open_fabric.h"

namespace perftest {

// What we ask of fi_getinfo. Every query also offers all the modes that we can obey.
struct ProviderQuery {
  std::string provider;  // An empty one means any.
  std::optional<Transport> type;
  std::uint64_t caps = FI_MSG;
  std::uint64_t op_flags = 0;
  std::uint64_t msg_order = 0;
  bool needs_cq_data = false;
};

// Holds libfabric's answer, with the best entry first.
struct ProviderEntries {
  std::vector<Info> lists;
  std::vector<const fi_info*> each;
};

[[nodiscard]] ProviderEntries find_entries(const ProviderQuery& query);

// The name by which -d chooses this entry's provider.
[[nodiscard]] std::string provider_of(const fi_info& info);
[[nodiscard]] Transport type_of(const fi_info& info);

// With FI_MSG_PREFIX, the provider needs so many bytes in front of each send, or each receive.
struct Prefixes {
  std::uint32_t send = 0;
  std::uint32_t receive = 0;
};
[[nodiscard]] Prefixes prefixes_of(const fi_info& info);

[[nodiscard]] std::uint64_t flag_of(CompletionLevel level);
[[nodiscard]] std::uint64_t caps_for(Verb verb, bool has_device_memory);

// Under --verify, atomics are carried out in this order.
inline constexpr std::uint64_t atomic_order = FI_ORDER_ATOMIC_RAW | FI_ORDER_ATOMIC_WAW;

// Finds what each domain of a provider can do, or of all providers. The limits are those that hold
// with `caps`, where a domain has them.
[[nodiscard]] std::vector<FabricDomain> find_domains(const std::string& provider,
                                                     std::uint64_t caps);

}  // namespace perftest
