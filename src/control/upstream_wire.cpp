#include "control/upstream_wire.h"

#include <endian.h>
#include <fmt/format.h>

#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>

#include "control/byte_order.h"
#include "control/control_protocol.h"
#include "workload/defaults.h"

namespace perftest::wire {
namespace {

constexpr std::size_t plain_address_bytes = 59;
constexpr std::size_t gid_address_bytes = 108;

// Reads fixed-width hexadecimal fields, each followed by a colon.
class Fields {
 public:
  explicit Fields(std::string_view record) : record_(record), rest_(record) {}

  template <class Unsigned>
  Unsigned next(std::size_t digits, char ending = ':') {
    Unsigned value = 0;
    if (rest_.size() <= digits || rest_[digits] != ending ||
        std::from_chars(rest_.begin(), rest_.begin() + digits, value, 16).ptr !=
            rest_.begin() + digits)
      throw bad_message(fmt::format("'{}' is no queue pair's address", record_));
    rest_.remove_prefix(digits + 1);
    return value;
  }

 private:
  std::string_view record_;
  std::string_view rest_;
};

struct BlockField {
  std::size_t offset;
  std::size_t bytes;
  std::string_view option;
  std::uint64_t (*value)(const Plan&);
};

// These are upstream's codes for the verbs. Immediate data adds one.
std::uint64_t verb_code(Verb verb) {
  return std::map<Verb, std::uint64_t>{
      {Verb::send, 0}, {Verb::write, 2}, {Verb::read, 4}, {Verb::atomic, 5}}
      .at(verb);
}

constexpr std::uint64_t off(const Plan& /*plan*/) { return 0; }

// clang-format off
constexpr auto compared_fields = std::to_array<BlockField>({
  {8, 4, "the verb, or its immediate data",
   [](const Plan& p) { return verb_code(p.measured().workload.test.verb) + (p.measured().workload.immediate ? 1 : 0); }},
  {12, 4, "latency or bandwidth",
   [](const Plan& p) -> std::uint64_t { return p.measured().workload.test.is_latency() ? 0 : 1; }},
  {0, 4, "--all (-a) or --run_infinitely",
   [](const Plan& p) -> std::uint64_t { return p.measured().workload.endless ? 2U : static_cast<unsigned>(p.measured().workload.all_sizes); }},
  {4, 4, "--connection (-c)",
   [](const Plan& p) { return static_cast<std::uint64_t>(p.measured().workload.transport); }},
  {16, 4, "--atomic_type (-A)", [](const Plan& p) -> std::uint64_t {
     return p.measured().workload.test.verb == Verb::atomic && p.measured().workload.atomic == AtomicOperation::fetch_and_add ? 1 : 0; }},
  {20, 4, "whether there is a --duration (-D)",
   [](const Plan& p) -> std::uint64_t { return p.measured().workload.timing ? 1 : 0; }},
  {32, 8, "--size (-s)", [](const Plan& p) -> std::uint64_t { return p.measured().workload.largest_size(); }},
  {40, 8, "--iters (-n)", [](const Plan& p) { return p.measured().workload.announced_iterations; }},
  {48, 4, "--aes_xts", off},
  {52, 4, "--qp (-q)", [](const Plan& p) -> std::uint64_t { return p.measured().workload.qps_on_wire(); }},
  {56, 4, "--duration (-D)", [](const Plan& p) {
     return static_cast<std::uint64_t>(in_seconds(p.measured().workload.timing ? p.measured().workload.timing->duration : defaults::duration)); }},
  {60, 4, "--rdma_cm (-R)", [](const Plan& p) -> std::uint64_t { return p.control.over_cm ? 1 : 0; }},
  {72, 4, "--sig_offload", off},
  {76, 4, "--data_validation", off},
});
// clang-format on

constexpr std::size_t unit_offset = 24;
constexpr std::size_t no_reorder_offset = 68;
constexpr std::size_t outstanding_reads_offset = 224;
constexpr std::uint64_t reorder_bit = 1U << 16U;  // This is in the mlx5 mask at a full block's end.

std::uint64_t field_in(std::string_view block, std::size_t offset, std::size_t bytes) {
  return from_big_endian<std::uint64_t>(block.substr(offset, bytes));
}

void set_field(std::string& block, std::size_t offset, std::size_t bytes, std::uint64_t value) {
  block.replace(offset, bytes, big_endian(value).substr(sizeof(value) - bytes));
}

}  // namespace

std::size_t address_bytes(std::string_view prefix) {
  return prefix.at(address_prefix_bytes - 1) == ':' ? gid_address_bytes : plain_address_bytes;
}

std::string encode_address(const QpAddress& qp_address) {
  std::string record = fmt::format("{:04x}:{:04x}:{:06x}:{:06x}:{:08x}:{:016x}:", qp_address.lid,
                                   qp_address.outstanding_reads, qp_address.qp_number,
                                   qp_address.psn, qp_address.rkey, qp_address.address);
  if (qp_address.gid)
    for (const unsigned byte : *qp_address.gid) record += fmt::format("{:02x}:", byte);
  record += fmt::format("{:08x}{}", qp_address.srq_number, qp_address.gid ? ":" : "");
  return record + '\0';
}

QpAddress decode_address(std::string_view record) {
  Fields fields(record);
  QpAddress qp_address;
  qp_address.lid = fields.next<std::uint16_t>(4);
  qp_address.outstanding_reads = fields.next<std::uint32_t>(4);
  qp_address.qp_number = fields.next<std::uint32_t>(6);
  qp_address.psn = fields.next<std::uint32_t>(6);
  qp_address.rkey = fields.next<std::uint32_t>(8);
  qp_address.address = fields.next<std::uint64_t>(16);
  if (record.size() == gid_address_bytes)
    for (std::uint8_t& byte : qp_address.gid.emplace()) byte = fields.next<std::uint8_t>(2);
  qp_address.srq_number = fields.next<std::uint32_t>(8, qp_address.gid ? ':' : '\0');
  return qp_address;
}

std::string encode_record(const QpAddress& qp_address, std::optional<std::uint8_t> gid_index,
                          std::size_t bytes) {
  std::string record;
  for (const std::uint32_t field : {std::uint32_t{qp_address.lid}, qp_address.outstanding_reads,
                                    qp_address.qp_number, qp_address.psn, qp_address.rkey, 0U})
    record += big_endian(field);
  record += big_endian(qp_address.address) + std::string(bytes - short_record_bytes, '\0');
  for (const std::uint8_t byte : qp_address.gid.value_or(Gid{})) record += static_cast<char>(byte);
  return record + big_endian(qp_address.srq_number) +
         big_endian(qp_address.gid && gid_index ? *gid_index : UINT32_MAX);
}

// The record's fields are wider than their values, and with -R it may be all zeros.
QpAddress decode_record(std::string_view record) {
  const auto word = [&](std::size_t offset) {
    return static_cast<std::uint32_t>(field_in(record, offset, 4));
  };
  const std::size_t gid_at = record.size() - 24;
  QpAddress qp_address{.lid = static_cast<std::uint16_t>(word(0)),
                       .qp_number = word(8) & QpAddress::largest_number,
                       .psn = word(12) & QpAddress::largest_number,
                       .outstanding_reads = word(4),
                       .rkey = word(16),
                       .address = field_in(record, 24, 8),
                       .srq_number = word(gid_at + 16)};
  if (const std::string_view gid = record.substr(gid_at, sizeof(Gid));
      word(gid_at + 20) != UINT32_MAX && gid.find_first_not_of('\0') != std::string_view::npos)
    std::memcpy(qp_address.gid.emplace().data(), gid.data(), gid.size());
  return qp_address;
}

std::string encode_block(const Plan& plan) {
  std::string block(block_bytes, '\0');
  for (const BlockField& field : compared_fields)
    set_field(block, field.offset, field.bytes, field.value(plan));
  set_field(block, unit_offset, 4, plan.output.gigabits ? 0 : 1);
  set_field(block, no_reorder_offset, 4, plan.measured().queues.no_enhanced_reorder ? 1 : 0);
  set_field(block, short_block_bytes, 8, plan.measured().queues.reorders ? reorder_bit : 0);
  // This is the only member of the raw ibv_device_attr that upstream reads. It is little-endian.
  const std::uint32_t reads = htole32(plan.measured().queues.outstanding_reads);
  std::memcpy(&block[outstanding_reads_offset], &reads, sizeof(reads));
  return block;
}

std::string echo_preferences(std::string own, std::string_view theirs) {
  for (const std::size_t offset : {unit_offset, no_reorder_offset})
    set_field(own, offset, 4, field_in(theirs, offset, 4) == 0 ? 0 : 1);
  own.resize(theirs.size());
  return own;
}

bool block_asks_for_gigabits(std::string_view block) {
  return field_in(block, unit_offset, 4) == 0;
}

bool block_offers_reorder(std::string_view block) {
  return block.size() == block_bytes && field_in(block, no_reorder_offset, 4) == 0 &&
         (field_in(block, short_block_bytes, 8) & reorder_bit) != 0;
}

void compare_blocks(std::string_view own, std::string_view theirs) {
  const auto compare = [&](std::size_t offset, std::size_t bytes, std::string_view option) {
    const std::uint64_t here = field_in(own, offset, bytes);
    const std::uint64_t there = field_in(theirs, offset, bytes);
    if (here != there)
      throw Error(fmt::format("the two sides disagree on {}", option),
                  fmt::format("{} here and {} at the peer", here, there),
                  "the peer is upstream perftest, so give the same options on both sides");
  };
  for (const BlockField& field : compared_fields) compare(field.offset, field.bytes, field.option);
  compare(unit_offset, 4, "--report_gbits");
  compare(no_reorder_offset, 4, "--no_enhanced_reorder");
}

Report encode_report(const SideCounts& side_counts, bool gigabits, bool per_port) {
  const MeasuredSpan span = (side_counts.sent ? side_counts.sent->span : std::nullopt)
                                .value_or(MeasuredSpan{.seconds = 1});
  const auto real = [](double value) { return big_endian(std::bit_cast<std::uint64_t>(value)); };
  Report report{big_endian(std::uint64_t{side_counts.size_bytes}), big_endian(span.messages),
                real(in_bandwidth_unit(span.peak_per_second * side_counts.size_bytes, gigabits)),
                real(in_bandwidth_unit(span.per_second() * side_counts.size_bytes, gigabits)),
                real(span.per_second() / 1e6)};
  if (!per_port) return report;
  const double second = span.second_port_share.value_or(0);
  for (const double share : {1 - second, second}) {
    report.push_back(
        real(in_bandwidth_unit(share * span.per_second() * side_counts.size_bytes, gigabits)));
    report.push_back(real(share * span.per_second() / 1e6));
  }
  return report;
}

// The bandwidths are in a unit that the report does not name, so only their ratio is used.
SideCounts decode_report(const Report& report) {
  const auto real = [&](std::size_t index) {
    constexpr double beyond_any_link = 1e12;
    const auto value = std::bit_cast<double>(from_big_endian<std::uint64_t>(report.at(index)));
    if (!std::isfinite(value) || value < 0 || value > beyond_any_link)
      throw bad_message(fmt::format("a bandwidth of {}", value));
    return value;
  };
  const auto size = from_big_endian<std::uint64_t>(report[0]);
  const auto messages = from_big_endian<std::uint64_t>(report[1]);
  if (size == 0 || size > std::numeric_limits<std::int32_t>::max())
    throw bad_message(fmt::format("a report on messages of {} bytes", size));

  constexpr double least_rate = 1e-12;
  if (messages == 0 || real(3) < least_rate || real(4) < least_rate)
    throw Error("the peer measured no traffic");
  const double per_second = real(4) * 1e6;
  std::optional<double> share;
  if (report.size() > 8 && real(6) + real(8) > 0) share = real(8) / (real(6) + real(8));
  return {.size_bytes = static_cast<std::uint32_t>(size),
          .sent = Count{.total = messages,
                        .span = MeasuredSpan{.messages = messages,
                                             .seconds = static_cast<double>(messages) / per_second,
                                             .peak_per_second = per_second * real(2) / real(3),
                                             .second_port_share = share}}};
}

Script script_for(const Workload& workload) {
  const Test test = workload.test;
  const bool sweep = workload.all_sizes;
  const auto two_sided = [](std::string_view after_round) {
    return Script{"Q", "KQ", "K", after_round, after_round, "K"};
  };
  if (test.is_latency()) {
    if (test.verb == Verb::send) return two_sided("");
    return {"KQ", "QK", workload.immediate ? "K" : "", "", "", test.verb == Verb::write ? "" : "K"};
  }
  if (workload.is_two_sided()) {
    std::string_view after_round = sweep ? "K" : "";
    if (workload.bidirectional && !workload.timing) after_round = "R";
    if (workload.bidirectional && sweep) after_round = test.verb == Verb::send ? "RK" : "KR";
    return test.verb == Verb::send ? two_sided(after_round)
                                   : Script{"Q", "QK", "K", after_round, after_round, "K"};
  }
  if (workload.bidirectional && workload.endless) return {"Q", "QK"};
  if (!workload.bidirectional) return {"Q", "QK", "", "", "KR", "K"};
  return {"Q", "QK", "K", "KR", sweep ? "KR" : "R", "K"};
}

}  // namespace perftest::wire
