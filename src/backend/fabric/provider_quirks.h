#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "workload/stream_plan.h"

namespace perftest {

// Which calls can give a write remote CQ data.
enum class WriteData : std::uint8_t { any_call, no_inject, short_calls, none };

// What a provider does that fi_getinfo does not tell. Each was found in its source.
struct ProviderQuirks {
  bool is_local = false;               // It reaches only processes on this machine.
  bool has_only_rdm = false;           // It claims any type of endpoint that is asked for.
  bool progresses_cqs_apart = false;   // Reading one CQ moves only that direction on.
  bool completes_on_recv_cq = false;   // One-sided requests may complete on the wrong CQ.
  bool loses_inject_context = false;   // A message with FI_INJECT completes with a null context.
  bool ignores_send_delivery = false;  // A send never waits for FI_DELIVERY_COMPLETE.
  bool misreads_descriptors = false;   // fi_sendmsg takes the array for a descriptor.
  bool injects_writes = true;          // Otherwise the inject size holds only for sends.
  WriteData write_data = WriteData::any_call;
  bool overlaps_atomics = true;
  bool mistakes_operands = false;             // An atomic uses an address in place of its operand.
  std::optional<std::uint32_t> receive_room;  // So many datagrams can wait, whatever is posted.
};

[[nodiscard]] ProviderQuirks quirks_of(std::string_view provider);

// Whether the stream's messages must avoid the calls that take a structure and flags.
[[nodiscard]] bool needs_short_calls(const StreamPlan& plan, const ProviderQuirks& quirks);

// cxi has writes with remote CQ data only if this is called before the library is loaded. They slow
// its other writes.
void ask_for_write_data();

}  // namespace perftest
