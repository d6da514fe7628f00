#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "options/option_table.h"
#include "options/tool_sets.h"
#include "util/error.h"
#include "util/text.h"
#include "workload/defaults.h"

namespace perftest {

// `features()` lists these.
[[nodiscard]] Feature peer_feature();
[[nodiscard]] Feature path_feature();
[[nodiscard]] Feature multicast_feature();
[[nodiscard]] Feature raw_addresses_feature();
[[nodiscard]] Feature raw_headers_feature();
[[nodiscard]] Feature raw_flows_feature();
[[nodiscard]] Feature frame_size_feature();
[[nodiscard]] Feature messages_feature();
[[nodiscard]] Feature fabric_feature();
[[nodiscard]] Feature length_feature();
[[nodiscard]] Feature rate_search_feature();
[[nodiscard]] Feature threads_feature();
[[nodiscard]] Feature load_feature();
[[nodiscard]] Feature background_feature();
[[nodiscard]] Feature buffer_feature();
[[nodiscard]] Feature verify_feature();
[[nodiscard]] Feature delivery_feature();
[[nodiscard]] Feature queues_feature();
[[nodiscard]] Feature depths_feature();
[[nodiscard]] Feature rate_feature();
[[nodiscard]] Feature memory_feature();
[[nodiscard]] Feature gpu_feature();
[[nodiscard]] Feature placement_feature();
[[nodiscard]] Feature report_feature();
[[nodiscard]] Feature limits_feature();
[[nodiscard]] Feature obsolete_feature();
[[nodiscard]] Feature general_feature();

// Only the features' own files use the declarations below.

inline constexpr auto incidental = Differences::are_incidental;
// The text of a longer list would not fit in a message of the control protocol.
inline constexpr std::size_t longest_list = 44;

// `always` and `by_tool` format an option's default for the option table.
template <auto Constant>
std::string always(Test /*test*/) {
  return std::to_string(Constant);
}
template <auto Function>
std::string by_tool(Test test) {
  return std::to_string(Function(test));
}

// Refuses two contradictory settings, where `Option::excludes` cannot express the conflict.
inline void refuse_both(bool are_both_given, std::string_view first, std::string_view second,
                        std::string_view reason) {
  if (are_both_given)
    throw Error(fmt::format("{} cannot run with {}", first, second), std::string(reason));
}

// Refuses a setting if the peer is upstream perftest, where `Option::peer` cannot express that.
inline void refuse_upstream(const Planning& planning, bool is_asked_for, std::string_view what) {
  if (is_asked_for && planning.stream.role.peer == PeerKind::perftest)
    throw Error(fmt::format("{} needs perftest-ng on both sides", what),
                "the peer is upstream perftest");
}

inline void note_no_effect(const Planning& planning, bool is_unused, std::string_view option,
                           std::string_view when) {
  planning.note(is_unused, fmt::format("{} has no effect {}", option, when));
}

// Returns one ring for each size, if messages are numbered. Both sides compute the same rings.
[[nodiscard]] std::vector<SlotRing> plan_rings(const StreamPlan& stream,
                                               std::uint32_t cache_line_bytes);
// True if the messages need numbers, and libfabric has no remote CQ data to carry them.
[[nodiscard]] bool sends_number_in_front(const Options& options, const EndpointOffer& agreed);
[[nodiscard]] bool needs_credits(const Options& options, const EndpointOffer& agreed);

// The options of the stream that --background adds.
[[nodiscard]] std::optional<Options> background_stream(const Options& options);

}  // namespace perftest
