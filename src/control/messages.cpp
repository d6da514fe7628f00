#include "control/messages.h"

#include <fmt/format.h>

#include <algorithm>

#include "control/byte_order.h"
#include "control/json_members.h"
#include "stats/series.h"
#include "util/json_parser.h"

namespace perftest {

// No version may change "abort" or the version field of "hello", so that any two versions can
// refuse each other.
constexpr std::uint32_t protocol_version = 2;
constexpr std::size_t most_qps = 65536;
constexpr std::size_t most_named_values = 256;
constexpr std::size_t most_gid_kinds = 8;
constexpr std::size_t most_opaque_bytes = 256;
constexpr std::size_t most_cpus = 65536;

void members(auto& io, QpAddress& qp) {
  io.required("lid", qp.lid);
  io.required("qpn", qp.qp_number, QpAddress::largest_number);
  io.required("psn", qp.psn, QpAddress::largest_number);
  io.required("reads", qp.outstanding_reads, UINT8_MAX);
  io.required("rkey", qp.rkey);
  io.required("address", qp.address, UINT64_MAX);
  io.optional("srqn", qp.srq_number);
  io.optional("receives", qp.receive_depth);
  io.optional("credits_rkey", qp.credits_rkey);
  io.optional("credits_address", qp.credits_address, UINT64_MAX);
  io.optional("gid", qp.gid);
  io.optional("opaque", qp.opaque, most_opaque_bytes);
  io.optional("key", qp.key, UINT64_MAX);
}

void members(auto& io, EndpointOffer& endpoint) {
  io.required("type", endpoint.type, 8);
  io.required("provider", endpoint.provider, 64);
  io.required("max_message_bytes", endpoint.max_message_bytes);
  io.required("max_slots", endpoint.max_slots);
  io.optional("has_cq_data", endpoint.has_cq_data);
  io.optional("orders_data", endpoint.orders_data);
  io.optional("orders_atomics", endpoint.orders_atomics);
  io.optional("carries_credits", endpoint.carries_credits);
  io.optional("overlaps_atomics", endpoint.overlaps_atomics);
  io.check(endpoint.max_message_bytes > 0 && endpoint.max_slots > 0, "an endpoint has no room");
}

void members(auto& io, Mac& mac) { io.required("bytes", mac.bytes); }

void members(auto& io, IpAddress& address) {
  io.optional("is_v6", address.is_v6);
  io.required("bytes", address.bytes);
  if (!address.is_v6) std::fill(address.bytes.begin() + 4, address.bytes.end(), 0);
}

void members(auto& io, FrameOffer& offer) {
  io.optional("addresses", offer.addresses, most_named_values);
  io.optional("names_device", offer.names_device);
}

void members(auto& io, FrameEnd& end) {
  constexpr std::uint16_t largest_vlan_id = 4094;
  io.required("mac", end.mac);
  io.required("address", end.address);
  io.required("port", end.port);
  io.required("mtu_bytes", end.mtu_bytes, UINT16_MAX + 1);
  io.optional("is_hosts_address", end.is_hosts_address);
  io.optional("vlan_id", end.vlan_id, largest_vlan_id);
  io.optional("other_macs", end.other_macs, most_named_values);
}

void members(auto& io, Trial& trial) {
  io.required("per_second", trial.per_second);
  io.required("ns", trial.duration);
  io.optional("catches_up", trial.catches_up);
  io.check(trial.per_second >= 1e-3 && trial.duration > Duration::zero(), "a trial sends nothing");
}

void members(auto& io, AddressProbe& probe) {
  io.required("qpn", probe.qp_number, QpAddress::largest_number);
  io.required("secret", probe.secret, UINT64_MAX);
}

void members(auto& io, PathProbeReport& report) {
  io.required("qpn", report.qp_number, QpAddress::largest_number);
  io.required("small", report.small, UINT8_MAX);
  io.required("large", report.large, UINT8_MAX);
}

void members(auto& io, Credits& credits) {
  for (const auto& [name, member] : credit_fields) io.optional(name, credits.*member);
}

void members(auto& io, MeasuredSpan& span) {
  io.required("messages", span.messages);
  io.required("opened_at", span.opened_at);
  io.required("seconds", span.seconds);
  io.required("peak_per_second", span.peak_per_second);
  io.optional("second_port_share", span.second_port_share);
  io.check(span.seconds >= 1e-12, "a span has no length");
  span.second_port_share = std::min(span.second_port_share, std::optional(1.0));
}

void members(auto& io, LastArrival& last) {
  io.required("arrived", last.arrived);
  io.required("sent", last.sent);
  io.required("seconds", last.seconds);
}

void members(auto& io, Count& count) {
  io.required("total", count.total);
  io.optional("span", count.span);
  io.optional("last_arrival", count.last_arrival);
  io.optional("paced_burst", count.paced_burst);
  io.optional("bytes", count.bytes);
  io.check((!count.span || count.span->messages <= count.total) &&
               (!count.last_arrival || count.last_arrival->sent <= count.total),
           "a part of a count is above its total");
}

void members(auto& io, Strays& strays) {
  io.positional(strays.foreign, strays.too_short, strays.oversized, strays.unmatched,
                strays.dropped_from_ring, strays.unsent);
}

void members(auto& io, FlowCount& flow) {
  io.positional(flow.messages, flow.lost, flow.reordered, flow.duplicated, flow.stopped_at);
}

void members(auto& io, FlowEnd& end) {
  io.positional(end.sent, end.received, end.place.queue, end.place.cpu, end.place.qp_number,
                end.jitter_ns);
}

void members(auto& io, SideCounts& counts) {
  io.required("size_bytes", counts.size_bytes);
  io.required("partial", counts.partial);
  io.optional("sent", counts.sent);
  io.optional("received", counts.received);
  io.optional("pings_lost", counts.pings_lost);
  io.optional("stopped_at", counts.stopped_at);
  io.optional("changes_seen", counts.changes_seen);
  io.optional("unreached_qps", counts.unreached_qps, UINT32_MAX);
  io.optional("dropped_by_receiver", counts.dropped_by_receiver);
  io.optional("dropped_by_interface", counts.dropped_by_interface);
  io.optional("descheduled_seconds", counts.descheduled_seconds);
  io.optional("period_seconds", counts.period_seconds);
  io.optional("strays", counts.strays);
  io.optional("flows", counts.flows);
  io.optional("flow_ends", counts.flow_ends);
  io.optional("receive_queues", counts.receive_queues);
  auto clock = static_cast<std::uint8_t>(counts.arrival_clock);
  io.optional("arrival_clock", clock, arrival_clock_names.size() - 1);
  counts.arrival_clock = static_cast<ArrivalClock>(clock);
  io.optional("background_bits_per_second", counts.background_bits_per_second);
}

void members(auto& io, Conditions& conditions) {
  for (const auto& [name, member] : condition_figures)
    io.optional(std::string(name).c_str(), conditions.*member);
  io.optional("governor", conditions.governor, 32);
  io.optional("xdp_mode", conditions.xdp_mode, 32);
  io.required("counters", conditions.counters, most_named_values);
}

namespace message {

void members(auto& /*io*/, Heartbeat& /*heartbeat*/) {}
void members(auto& /*io*/, Connected& /*connected*/) {}

void members(auto& io, Hello& hello) {
  std::uint32_t version = protocol_version;
  io.required("version", version);
  if (version != protocol_version)
    throw Error(
        fmt::format("the two ends speak versions {} and {} of the control protocol",
                    std::min(version, protocol_version), std::max(version, protocol_version)),
        {}, "run the same release of perftest-ng on both");
  Offer& offer = hello.info.offer;
  io.required("tool", offer.tool);
  io.required("options", offer.shared_options, most_named_values);
  io.required("mtu_bytes", offer.mtu_bytes);
  io.required("max_message_bytes", offer.max_message_bytes);
  io.required("outstanding_reads", offer.outstanding_reads, UINT8_MAX);
  io.required("dc_outstanding_reads", offer.dc_outstanding_reads, UINT8_MAX);
  io.required("page_bytes", offer.page_bytes);
  io.required("cache_line_bytes", offer.cache_line_bytes);
  io.required("machine", hello.info.machine, most_named_values);
  io.optional("post_list", offer.post_list, UINT16_MAX);
  io.optional("link_bits_per_second", offer.link_bits_per_second);
  io.optional("gid_kinds", offer.gid_kinds, most_gid_kinds);
  io.optional("boot_id", offer.boot_id, 64);
  io.optional("cpus", offer.cpus, most_cpus);
  io.optional("provider", offer.provider, 64);
  io.optional("endpoints", offer.endpoints, endpoint_types.size());
  io.optional("frames", offer.frames);
  io.optional("link_mtu_bytes", offer.link_mtu_bytes, UINT16_MAX + 1);
  // A flag that is absent is false, so a later feature is negotiated by adding one.
  io.optional("reorders", offer.reorders);
  io.optional("judges_loss", offer.judges_loss);
  io.optional("is_paced", offer.is_paced);
  io.optional("confirms_writes", offer.confirms_writes);
  io.optional("asks_for_probe", offer.asks_for_probe);
  io.optional("has_gpu", offer.has_gpu);
  io.optional("has_route_gid", offer.has_route_gid);
  if (offer.link_bits_per_second == 0.0) offer.link_bits_per_second.reset();
}

void members(auto& io, QpAddresses& addresses) {
  io.required("addresses", addresses.each, most_qps);
}
void members(auto& io, NextTrial& next) { io.optional("trial", next.trial); }
void members(auto& io, Time& time) { io.required("ns", time.now); }
void members(auto& io, Start& start) { io.required("ns", start.at); }
void members(auto& io, Credit& credit) { io.required("credits", credit.by_thread, most_threads); }

void members(auto& io, Results& results) {
  members(io, results.side_counts);
  io.optional("series", results.side_counts.series, Series::most_bins);
  io.optional("threads", results.side_counts.threads, most_threads);
}

void members(auto& io, Ready& ready) {
  io.required("size_bytes", ready.size_bytes);
  io.optional("credits", ready.credits, most_threads);
}

void members(auto& io, Done& done) {
  io.required("sent", done.by_thread, most_threads);
  io.check(!done.by_thread.empty(), "it has no count for each thread");
}

void members(auto& io, Abort& abort) {
  io.required("what", abort.what);
  io.required("fix", abort.fix);
  io.optional("good", abort.is_good_end);
  io.optional("path", abort.is_on_path);
  io.optional("unsupported", abort.is_unsupported);
}

void members(auto& io, Close& close) {
  io.optional("failure", close.failure);
  io.optional("conditions", close.conditions);
}

namespace {

// The names are in the order of the variant's types.
constexpr auto type_names = std::to_array<std::string_view>(
    {"heartbeat", "hello", "addresses", "connected", "ready", "time", "start", "done", "results",
     "close", "abort", "path_probe", "credit", "address_probe", "frame_end", "trial"});
static_assert(type_names.size() == std::variant_size_v<Any>);

template <std::size_t Index = 0>
Any blank(std::string_view type) {
  if constexpr (Index < type_names.size())
    return type == std::get<Index>(type_names) ? Any(std::in_place_index<Index>)
                                               : blank<Index + 1>(type);
  else
    return Heartbeat{};
}

Tree parse_within_limits(std::string_view text) try {
  ParsedJson parsed = parse_json(text, {.depth = deepest_nesting, .values = most_values});
  if (!parsed.syntax_error.empty()) throw Error(parsed.syntax_error);
  if (parsed.bytes != text.size()) throw Error("it has more than one value");
  return std::move(parsed.tree);
} catch (const Error& problem) {
  throw bad_message(problem.what());
}

Any parse(std::string_view text) {
  try {
    const Tree json = parse_within_limits(text);
    Any message = blank(json.at("type").get<std::string>());
    MemberReader reader(json);
    std::visit([&](auto& each) { members(reader, each); }, message);
    if (const auto* hello = std::get_if<Hello>(&message)) check_offer(hello->info.offer);
    return message;
  } catch (const Tree::exception& problem) {
    throw bad_message(cause_of(problem));
  }
}

}  // namespace

std::string frame(Any message) {
  MemberWriter writer;
  std::visit([&](auto& each) { members(writer, each); }, message);
  writer.json["type"] = type_names.at(message.index());
  const std::string text = text_of(writer.json);
  return big_endian(static_cast<std::uint32_t>(text.size())) + text;
}

std::optional<Any> take(std::string& bytes) {
  constexpr std::size_t prefix = sizeof(std::uint32_t);
  if (bytes.size() < prefix) return std::nullopt;
  const std::size_t length = from_big_endian<std::uint32_t>(bytes);
  if (length > most_bytes)
    throw bad_message(fmt::format("it has {} bytes, and the limit is {}", length, most_bytes));
  if (bytes.size() < prefix + length) return std::nullopt;
  Any message = parse(std::string_view(bytes).substr(prefix, length));
  bytes.erase(0, prefix + length);
  return message;
}

}  // namespace message
}  // namespace perftest
