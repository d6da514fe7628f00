#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace perftest {

// What a provider does that fi_getinfo does not tell. Each was found in its source.
struct ProviderQuirks {
  bool is_local = false;              // It reaches only processes on this machine.
  bool progresses_cqs_apart = false;  // Reading one CQ moves only that direction on.
  bool loses_inject_context = false;  // A message with FI_INJECT completes with a null context.
  bool injects_writes = true;         // Otherwise the inject size holds only for sends.
  bool overlaps_atomics = true;
  bool mistakes_operands = false;             // An atomic uses an address in place of its operand.
  std::optional<std::uint32_t> receive_room;  // So many datagrams can wait, whatever is posted.
};

[[nodiscard]] ProviderQuirks quirks_of(std::string_view provider);

}  // namespace perftest
