#include "backend/fabric/provider_quirks.h"

#include <algorithm>
#include <fstream>

#include "backend/fabric/library.h"

namespace perftest {
namespace {

// udp reads its socket only as we poll, so the socket's buffer decides how many datagrams can wait.
// The kernel may charge a whole page and its bookkeeping for each.
std::uint32_t room_of_socket() {
  std::uint32_t bytes = 0;
  if (!(std::ifstream("/proc/sys/net/core/rmem_default") >> bytes)) bytes = 212992;
  return std::max(bytes / 4608, 1U);
}

}  // namespace

ProviderQuirks quirks_of(std::string_view provider) {
  if (provider == "shm" || provider == "sm2") return {.is_local = true};
  if (provider == "sockets") return {.progresses_cqs_apart = true};
  if (provider == "udp") return {.receive_room = room_of_socket()};
  if (provider == "efa-direct") return {.injects_writes = false};
  if (provider == "verbs")
    return {.mistakes_operands = fabric_library().version < FI_VERSION(2, 2)};
  // Before 2.5, a second atomic corrupts a list at the target.
  if (provider.ends_with(";ofi_rxd"))
    return {.loses_inject_context = true,
            .overlaps_atomics = fabric_library().version >= FI_VERSION(2, 5)};
  return {};
}

}  // namespace perftest
