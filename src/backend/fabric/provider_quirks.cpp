#include "backend/fabric/provider_quirks.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <string>

#include "backend/fabric/library.h"
#include "util/text.h"

namespace perftest {
namespace {

// udp reads its socket only as we poll, so the socket's buffer decides how many datagrams can wait.
// The kernel may charge a whole page and its bookkeeping for each.
std::uint32_t room_of_socket() {
  std::uint32_t bytes = 0;
  if (!(std::ifstream("/proc/sys/net/core/rmem_default") >> bytes)) bytes = 212992;
  return std::max(bytes / 4608, 1U);
}

constexpr const char* cxi_write_data = "FI_CXI_ENABLE_WRITEDATA";

bool is_switched_on(const char* variable) {
  const char* const value = std::getenv(variable);
  const std::string text = lower_case(value == nullptr ? "" : value);
  return text == "1" || text == "true" || text == "yes" || text == "on";
}

bool is_before(std::uint32_t major, std::uint32_t minor) {
  return fabric_library().version < FI_VERSION(major, minor);
}

}  // namespace

bool needs_short_calls(const StreamPlan& plan, const ProviderQuirks& quirks) {
  const Verb verb = plan.workload.test.verb;
  if (verb == Verb::send) return quirks.misreads_descriptors && plan.memory.gpu;
  return verb == Verb::write && plan.workload.immediate &&
         quirks.write_data == WriteData::short_calls;
}

void ask_for_write_data() { setenv(cxi_write_data, "1", 0); }

ProviderQuirks quirks_of(std::string_view provider) {
  if (provider == "cxi")
    return {.write_data = !is_before(2, 5) && is_switched_on(cxi_write_data)
                              ? WriteData::short_calls
                              : WriteData::none};
  if (provider == "opx")
    return {.has_only_rdm = true,
            .completes_on_recv_cq = true,
            .ignores_send_delivery = true,
            .misreads_descriptors = true,
            .write_data = is_before(2, 1) ? WriteData::none : WriteData::no_inject};
  if (provider == "shm" || provider == "sm2") return {.is_local = true};
  if (provider == "sockets") return {.progresses_cqs_apart = true};
  if (provider == "udp") return {.receive_room = room_of_socket()};
  if (provider == "efa-direct") return {.injects_writes = false};
  if (provider == "verbs") return {.mistakes_operands = is_before(2, 2)};
  // Before 2.5, a second atomic corrupts a list at the target.
  if (provider.ends_with(";ofi_rxd"))
    return {.loses_inject_context = true, .overlaps_atomics = !is_before(2, 5)};
  return {};
}

}  // namespace perftest
