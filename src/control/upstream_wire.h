#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "result/measurement.h"
#include "workload/plan.h"
#include "workload/qp_address.h"

// This file encodes upstream perftest's messages, which docs/protocol.md calls K, N and R.
namespace perftest::wire {

// K: one QP's address. Its first bytes tell which of its two lengths it has.
inline constexpr std::size_t address_prefix_bytes = 53;
[[nodiscard]] std::size_t address_bytes(std::string_view prefix);
[[nodiscard]] std::string encode_address(const QpAddress& qp_address);
[[nodiscard]] QpAddress decode_address(std::string_view record);

// Over rdma_cm, a QP's address is a binary record. It is longer from version 6.29.
inline constexpr std::size_t short_record_bytes = 56;
inline constexpr std::size_t record_bytes = 64;
[[nodiscard]] std::string encode_record(const QpAddress& qp_address,
                                        std::optional<std::uint8_t> gid_index, std::size_t bytes);
[[nodiscard]] QpAddress decode_record(std::string_view record);

// N: the parameter block of 6.28 and later. It is shorter in a build without libmlx5.
inline constexpr std::size_t block_bytes = 320;
inline constexpr std::size_t short_block_bytes = 312;
[[nodiscard]] std::string encode_block(const Plan& plan);
// Copies the peer's values for the fields that upstream requires to match but that we ignore.
[[nodiscard]] std::string echo_preferences(std::string own, std::string_view theirs);
[[nodiscard]] bool block_asks_for_gigabits(std::string_view block);
[[nodiscard]] bool block_offers_reorder(std::string_view block);
// Throws, naming the first option that differs.
void compare_blocks(std::string_view own, std::string_view theirs);

// R: a bandwidth report, sent as five messages, and four more with --report-per-port.
using Report = std::vector<std::string>;
[[nodiscard]] Report encode_report(const SideCounts& side_counts, bool gigabits,
                                   bool per_port = false);
[[nodiscard]] SideCounts decode_report(const Report& report);

// What is exchanged at each point: 'K' is the address of QP 0, which serves as a barrier; 'Q' is
// those of all QPs; and 'R' is a report.
struct Script {
  std::string_view before_connecting;
  std::string_view after_connecting;
  std::string_view before_round;
  std::string_view after_round;
  std::string_view after_last_round;
  std::string_view at_close;
};
[[nodiscard]] Script script_for(const Workload& workload);

}  // namespace perftest::wire
