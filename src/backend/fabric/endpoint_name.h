#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backend/fabric/library.h"
#include "host/socket_address.h"

namespace perftest {

// An endpoint's address, in the format that its provider has.
using EndpointName = std::vector<std::uint8_t>;

[[nodiscard]] EndpointName name_of(fid& endpoint);

// Returns nothing unless the provider addresses its endpoints by IP.
[[nodiscard]] std::optional<SocketAddress> ip_address_in(const fi_info& info,
                                                         std::span<const std::uint8_t> name);

[[nodiscard]] bool is_loopback(const SocketAddress& address);

[[nodiscard]] std::string show_name(const fi_info& info, const EndpointName& name);

// Throws unless the provider can read the peer's name safely, as one like our own.
void check_name(const fi_info& info, const EndpointName& own, const EndpointName& theirs);

}  // namespace perftest
