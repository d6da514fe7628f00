#include "control/messages.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>

#include "control/byte_order.h"
#include "stats/series.h"
#include "util/json_parser.h"
#include "util/text.h"

namespace perftest::message {
namespace {

using Json = nlohmann::json;

// No version may change "abort" or the version field of "hello", so that any two versions can
// refuse each other.
constexpr std::uint32_t version = 2;
constexpr std::size_t most_qps = 65536;
constexpr std::size_t most_named_texts = 256;
constexpr std::size_t most_gid_kinds = 8;
constexpr std::size_t most_opaque_bytes = 256;
constexpr std::size_t most_cpus = 65536;
constexpr std::uint64_t largest_count = std::uint64_t{1} << 62U;

// The names are in the order of the variant's types.
constexpr auto type_names = std::to_array<std::string_view>(
    {"heartbeat", "hello", "addresses", "connected", "ready", "time", "start", "done", "results",
     "close", "abort", "path_probe", "credit", "address_probe"});
static_assert(type_names.size() == std::variant_size_v<Any>);

// The JSON library would silently truncate a fraction or narrow a large number.
template <class Unsigned>
Unsigned whole(const Json& value, std::uint64_t most = std::numeric_limits<Unsigned>::max()) {
  if (!value.is_number_unsigned() || value.get<std::uint64_t>() > most)
    throw bad_message(fmt::format("{} is not a number from 0 to {}", value.dump(), most));
  return value.get<Unsigned>();
}

double real(const Json& value, double least) {
  constexpr double most = 1e15;
  const auto number = value.get<double>();
  if (number < least || number > most) throw bad_message(fmt::format("{} is out of range", number));
  return number;
}

Duration nanoseconds(const Json& value) {
  return Duration(whole<std::int64_t>(value, largest_count));
}

Facts named_texts(const Json& object) {
  if (!object.is_object() || object.size() > most_named_texts)
    throw bad_message("too many facts or options");
  Facts texts;
  for (const auto& [name, text] : object.items())
    texts[printable(name)] = printable(text.get<std::string>());
  return texts;
}

Json count_json(const Count& count) {
  Json json{{"total", count.total}};
  if (const auto& span = count.span)
    json["span"] = {{"messages", span->messages},
                    {"opened_at", span->opened_at},
                    {"seconds", span->seconds},
                    {"peak_per_second", span->peak_per_second}};
  if (count.span && count.span->second_port_share)
    json["span"]["second_port_share"] = *count.span->second_port_share;
  if (const auto& last = count.last_arrival)
    json["last_arrival"] = {
        {"arrived", last->arrived}, {"sent", last->sent}, {"seconds", last->seconds}};
  return json;
}

Count count_from(const Json& json) {
  Count count{.total = whole<std::uint64_t>(json.at("total"), largest_count)};
  if (const auto span = json.find("span"); span != json.end())
    count.span = {.messages = whole<std::uint64_t>(span->at("messages"), count.total),
                  .opened_at = real(span->at("opened_at"), 0),
                  .seconds = real(span->at("seconds"), 1e-12),
                  .peak_per_second = real(span->at("peak_per_second"), 0)};
  if (count.span && json["span"].contains("second_port_share"))
    count.span->second_port_share = std::min(1.0, real(json["span"]["second_port_share"], 0));
  if (const auto last = json.find("last_arrival"); last != json.end())
    count.last_arrival = {.arrived = whole<std::uint64_t>(last->at("arrived"), largest_count),
                          .sent = whole<std::uint64_t>(last->at("sent"), count.total),
                          .seconds = real(last->at("seconds"), 0)};
  return count;
}

// A list of counts, with null for each that is unknown.
using Counts = std::vector<std::optional<std::uint64_t>>;

Json counts_json(const Counts& counts) {
  Json list = Json::array();
  for (const auto& count : counts) list.push_back(count ? Json(*count) : Json());
  return list;
}

std::optional<std::uint64_t> count_at(const Json& list, std::size_t index) {
  if (list.at(index).is_null()) return std::nullopt;
  return whole<std::uint64_t>(list[index], largest_count);
}

// Returns an empty list if the member is absent.
std::vector<std::uint64_t> numbers_in(const Json& json, const char* name, std::size_t most) {
  std::vector<std::uint64_t> numbers;
  const auto list = json.find(name);
  if (list == json.end()) return numbers;
  if (list->size() > most) throw bad_message(fmt::format("too many {}", name));
  for (const Json& number : *list) numbers.push_back(whole<std::uint64_t>(number, largest_count));
  return numbers;
}

// These overloads serve the messages that have no members.
void write(Json& /*json*/, const auto& /*message*/) {}
void read(const Json& /*json*/, auto& /*message*/) {}

// A flag that is absent is false, so a later feature is negotiated by adding one.
constexpr auto offer_flags = std::to_array<std::pair<const char*, bool Offer::*>>(
    {{"reorders", &Offer::reorders},
     {"judges_loss", &Offer::judges_loss},
     {"is_paced", &Offer::is_paced},
     {"confirms_writes", &Offer::confirms_writes},
     {"asks_for_probe", &Offer::asks_for_probe},
     {"has_gpu", &Offer::has_gpu},
     {"has_route_gid", &Offer::has_route_gid}});

void write(Json& json, const Hello& hello) {
  const Offer& offer = hello.info.offer;
  json = {{"version", version},
          {"tool", offer.tool},
          {"options", offer.shared_options},
          {"mtu_bytes", offer.mtu_bytes},
          {"max_message_bytes", offer.max_message_bytes},
          {"outstanding_reads", offer.outstanding_reads},
          {"dc_outstanding_reads", offer.dc_outstanding_reads},
          {"post_list", offer.post_list},
          {"page_bytes", offer.page_bytes},
          {"cache_line_bytes", offer.cache_line_bytes},

          {"boot_id", offer.boot_id},
          {"cpus", offer.cpus},

          {"gid_kinds", offer.gid_kinds},

          {"link_bits_per_second", offer.link_bits_per_second.value_or(0)},
          {"machine", hello.info.machine}};
  for (const auto& [name, member] : offer_flags) json[name] = offer.*member;
}
void read(const Json& json, Hello& hello) {
  if (const auto theirs = whole<std::uint32_t>(json.at("version")); theirs != version)
    throw Error(fmt::format("the two ends speak versions {} and {} of the control protocol",
                            std::min(theirs, version), std::max(theirs, version)),
                {}, "run the same release of perftest-ng on both");
  Offer& offer = hello.info.offer;
  offer.tool = printable(json.at("tool").get<std::string>());
  offer.shared_options = named_texts(json.at("options"));
  offer.mtu_bytes = whole<std::uint32_t>(json.at("mtu_bytes"));
  offer.max_message_bytes = whole<std::uint32_t>(json.at("max_message_bytes"));
  offer.outstanding_reads = whole<std::uint8_t>(json.at("outstanding_reads"));
  offer.dc_outstanding_reads = whole<std::uint8_t>(json.at("dc_outstanding_reads"));
  offer.post_list = whole<std::uint16_t>(json.value("post_list", Json(1U)));
  offer.page_bytes = whole<std::uint32_t>(json.at("page_bytes"));
  offer.cache_line_bytes = whole<std::uint32_t>(json.at("cache_line_bytes"));
  for (const auto& [name, member] : offer_flags) offer.*member = json.value(name, false);
  for (const Json& kind : json.value("gid_kinds", Json::array()))
    if (offer.gid_kinds.size() < most_gid_kinds)
      offer.gid_kinds.push_back(printable(kind.get<std::string>(), 32));
  if (const double rate = real(json.value("link_bits_per_second", Json(0)), 0); rate > 0)
    offer.link_bits_per_second = rate;
  offer.boot_id = printable(json.value("boot_id", ""), 64);
  for (const std::uint64_t cpu : numbers_in(json, "cpus", most_cpus))
    offer.cpus.insert(static_cast<unsigned>(cpu));
  hello.info.machine = named_texts(json.at("machine"));
  check_offer(offer);
}

void write(Json& json, const QpAddresses& qp_addresses) {
  Json& list = json["addresses"] = Json::array();
  for (const QpAddress& qp_address : qp_addresses.each) {
    list.push_back({{"lid", qp_address.lid},
                    {"qpn", qp_address.qp_number},
                    {"psn", qp_address.psn},
                    {"reads", qp_address.outstanding_reads},
                    {"rkey", qp_address.rkey},
                    {"address", qp_address.address}});
    if (qp_address.srq_number != 0) list.back()["srqn"] = qp_address.srq_number;
    if (qp_address.receive_depth != 0) list.back()["receives"] = qp_address.receive_depth;
    if (qp_address.credits_address != 0)
      list.back()["credits"] = {{"rkey", qp_address.credits_rkey},
                                {"address", qp_address.credits_address}};
    if (qp_address.gid) list.back()["gid"] = *qp_address.gid;
    if (!qp_address.opaque.empty()) list.back()["opaque"] = qp_address.opaque;
  }
}
void read(const Json& json, QpAddresses& qp_addresses) {
  const Json& list = json.at("addresses");
  if (!list.is_array() || list.size() > most_qps) throw bad_message("too many queue pairs");
  for (const Json& entry : list) {
    QpAddress qp_address{
        .lid = whole<std::uint16_t>(entry.at("lid")),
        .qp_number = whole<std::uint32_t>(entry.at("qpn"), QpAddress::largest_number),
        .psn = whole<std::uint32_t>(entry.at("psn"), QpAddress::largest_number),
        .outstanding_reads = whole<std::uint8_t>(entry.at("reads")),
        .rkey = whole<std::uint32_t>(entry.at("rkey")),
        .address = whole<std::uint64_t>(entry.at("address"))};
    if (entry.contains("srqn")) qp_address.srq_number = whole<std::uint32_t>(entry["srqn"]);
    if (entry.contains("receives"))
      qp_address.receive_depth = whole<std::uint32_t>(entry["receives"]);
    if (const auto credits = entry.find("credits"); credits != entry.end()) {
      qp_address.credits_rkey = whole<std::uint32_t>(credits->at("rkey"));
      qp_address.credits_address = whole<std::uint64_t>(credits->at("address"));
    }
    if (const auto gid = entry.find("gid"); gid != entry.end()) {
      std::size_t index = 0;
      for (std::uint8_t& byte : qp_address.gid.emplace())
        byte = whole<std::uint8_t>(gid->at(index++));
    }
    for (const std::uint64_t byte : numbers_in(entry, "opaque", most_opaque_bytes))
      qp_address.opaque.push_back(whole<std::uint8_t>(byte));
    qp_addresses.each.push_back(qp_address);
  }
}

void write_credits(Json& json, const std::vector<Credits>& by_thread) {
  for (const Credits& credits : by_thread)
    for (const auto& [name, member] : credit_fields) json[name].push_back(credits.*member);
}

std::vector<Credits> read_credits(const Json& json) {
  std::vector<Credits> by_thread;
  for (const auto& [name, member] : credit_fields) {
    const auto numbers = numbers_in(json, name, most_threads);
    by_thread.resize(std::max(by_thread.size(), numbers.size()));
    for (std::size_t thread = 0; thread < numbers.size(); ++thread)
      by_thread[thread].*member = numbers[thread];
  }
  return by_thread;
}

void write(Json& json, const Ready& ready) {
  json["size_bytes"] = ready.size_bytes;
  write_credits(json, ready.credits);
}
void read(const Json& json, Ready& ready) {
  ready.size_bytes = whole<std::uint32_t>(json.at("size_bytes"));
  ready.credits = read_credits(json);
}

void write(Json& json, const Time& time) { json["ns"] = time.now.count(); }
void read(const Json& json, Time& time) { time.now = nanoseconds(json.at("ns")); }

void write(Json& json, const Start& start) { json["ns"] = start.at.count(); }
void read(const Json& json, Start& start) { start.at = nanoseconds(json.at("ns")); }

void write(Json& json, const Done& done) {
  json = {{"sent", done.sent}, {"threads", done.by_thread}};
}
void read(const Json& json, Done& done) {
  done.sent = whole<std::uint64_t>(json.at("sent"), largest_count);
  done.by_thread = numbers_in(json, "threads", most_threads);
  if (done.by_thread.empty()) throw bad_message("it has no count for each thread");
}

void write(Json& json, const Credit& credit) { write_credits(json, credit.by_thread); }
void read(const Json& json, Credit& credit) { credit.by_thread = read_credits(json); }

void write(Json& json, const AddressProbe& probe) {
  json = {{"qpn", probe.qp_number}, {"secret", probe.secret}};
}
void read(const Json& json, AddressProbe& probe) {
  probe = {.qp_number = whole<std::uint32_t>(json.at("qpn"), QpAddress::largest_number),
           .secret = whole<std::uint64_t>(json.at("secret"))};
}

void write_counts(Json& json, const SideCounts& side_counts) {
  json = {{"size_bytes", side_counts.size_bytes},
          {"partial", side_counts.partial},
          {"descheduled_seconds", side_counts.descheduled_seconds}};
  if (side_counts.changes_seen) json["changes_seen"] = *side_counts.changes_seen;
  if (side_counts.unreached_qps > 0) json["unreached_qps"] = side_counts.unreached_qps;
  if (side_counts.dropped_by_receiver)
    json["dropped_by_receiver"] = *side_counts.dropped_by_receiver;
  if (side_counts.stopped_at) json["stopped_at"] = *side_counts.stopped_at;
  if (side_counts.sent) json["sent"] = count_json(*side_counts.sent);
  if (side_counts.received) json["received"] = count_json(*side_counts.received);
  if (side_counts.pings_lost) json["pings_lost"] = *side_counts.pings_lost;
  if (const auto& strays = side_counts.strays)
    json["strays"] = counts_json({strays->foreign, strays->too_short, strays->oversized,
                                  strays->unmatched, strays->dropped_from_ring, strays->unsent});
  for (const FlowCount& flow : side_counts.flows) {
    json["flows"].push_back(
        counts_json({flow.messages, flow.lost, flow.reordered, flow.duplicated}));
    if (flow.stopped_at) json["flows"].back().push_back(*flow.stopped_at);
  }
}
void read_counts(const Json& json, SideCounts& side_counts) {
  side_counts.size_bytes = whole<std::uint32_t>(json.at("size_bytes"));
  side_counts.partial = json.at("partial").get<bool>();
  side_counts.descheduled_seconds = real(json.value("descheduled_seconds", Json(0)), 0);
  if (json.contains("changes_seen"))
    side_counts.changes_seen = whole<std::uint64_t>(json["changes_seen"], largest_count);
  side_counts.unreached_qps = whole<std::uint32_t>(json.value("unreached_qps", Json(0U)));
  if (json.contains("dropped_by_receiver"))
    side_counts.dropped_by_receiver =
        whole<std::uint64_t>(json["dropped_by_receiver"], largest_count);
  if (json.contains("stopped_at")) side_counts.stopped_at = real(json["stopped_at"], 0);
  if (json.contains("sent")) side_counts.sent = count_from(json["sent"]);
  if (json.contains("received")) side_counts.received = count_from(json["received"]);
  if (json.contains("pings_lost"))
    side_counts.pings_lost = whole<std::uint64_t>(json["pings_lost"], largest_count);
  if (const auto list = json.find("strays"); list != json.end())
    side_counts.strays = {count_at(*list, 0).value_or(0),
                          count_at(*list, 1).value_or(0),
                          count_at(*list, 2).value_or(0),
                          count_at(*list, 3),
                          count_at(*list, 4),
                          count_at(*list, 5)};
  for (const Json& list : json.value("flows", Json::array()))
    side_counts.flows.push_back({count_at(list, 0).value_or(0), count_at(list, 1),
                                 count_at(list, 2), count_at(list, 3),
                                 list.size() > 4 ? std::optional(real(list[4], 0)) : std::nullopt});
}

void write(Json& json, const Results& results) {
  write_counts(json, results.side_counts);
  json["series"] = results.side_counts.series;
  for (const SideCounts& thread : results.side_counts.threads)
    write_counts(json["threads"].emplace_back(), thread);
}

void read(const Json& json, Results& results) {
  read_counts(json, results.side_counts);
  results.side_counts.series = numbers_in(json, "series", Series::most_bins);
  const auto threads = json.find("threads");
  if (threads == json.end()) return;
  if (threads->size() > most_threads) throw bad_message("too many threads");
  for (const Json& thread : *threads)
    read_counts(thread, results.side_counts.threads.emplace_back());
}

void write(Json& json, const Abort& abort) {
  json = {{"what", abort.what},
          {"fix", abort.fix},
          {"good", abort.is_good_end},
          {"path", abort.is_on_path},
          {"unsupported", abort.is_unsupported}};
}
void read(const Json& json, Abort& abort) {
  abort = {.what = printable(json.at("what").get<std::string>()),
           .fix = printable(json.at("fix").get<std::string>()),
           .is_good_end = json.value("good", false),
           .is_on_path = json.value("path", false),
           .is_unsupported = json.value("unsupported", false)};
}

void write(Json& json, const PathProbeReport& probe_report) {
  json = {{"qpn", probe_report.qp_number},
          {"small", probe_report.small},
          {"large", probe_report.large}};
}

void read(const Json& json, PathProbeReport& probe_report) {
  probe_report = {.qp_number = whole<std::uint32_t>(json.at("qpn"), QpAddress::largest_number),
                  .small = whole<std::uint8_t>(json.at("small")),
                  .large = whole<std::uint8_t>(json.at("large"))};
}

void write(Json& json, const Close& close) {
  if (close.failure) json["failure"] = *close.failure;
  if (!close.conditions) return;
  const Conditions& conditions = *close.conditions;
  Json& told = json["conditions"] = {{"counters", conditions.counters}};
  for (const auto& [name, member] : condition_figures)
    if (const auto figure = conditions.*member) told[std::string(name)] = *figure;
  if (conditions.governor) told["governor"] = *conditions.governor;
}

void read(const Json& json, Close& close) {
  if (json.contains("failure")) close.failure = printable(json["failure"].get<std::string>());
  const auto told = json.find("conditions");
  if (told == json.end()) return;
  Conditions& conditions = close.conditions.emplace();
  for (const auto& [name, member] : condition_figures)
    if (const auto figure = told->find(std::string(name)); figure != told->end())
      conditions.*member = real(*figure, 0);
  if (told->contains("governor"))
    conditions.governor = printable(told->at("governor").get<std::string>(), 32);
  const Json& counters = told->at("counters");
  if (!counters.is_object() || counters.size() > most_named_texts)
    throw bad_message("too many counters");
  for (const auto& [name, change] : counters.items())
    conditions.counters[printable(name, 64)] = whole<std::uint64_t>(change);
}

template <std::size_t Index = 0>
Any blank(std::string_view type) {
  if constexpr (Index < type_names.size())
    return type == std::get<Index>(type_names) ? Any(std::in_place_index<Index>)
                                               : blank<Index + 1>(type);
  else
    return Heartbeat{};
}

Json parse_within_limits(std::string_view text) try {
  ParsedJson parsed = parse_json(text, {.depth = deepest_nesting, .values = most_values});
  if (!parsed.syntax_error.empty()) throw Error(parsed.syntax_error);
  if (parsed.bytes != text.size()) throw Error("it has more than one value");
  return std::move(parsed.tree);
} catch (const Error& problem) {
  throw bad_message(problem.what());
}

Any parse(std::string_view text) {
  try {
    const Json json = parse_within_limits(text);
    Any message = blank(json.at("type").get<std::string>());
    std::visit([&](auto& each) { read(json, each); }, message);
    return message;
  } catch (const Json::exception& problem) {
    throw bad_message(problem.what());
  }
}

}  // namespace

std::string frame(const Any& message) {
  Json json;
  std::visit([&](const auto& each) { write(json, each); }, message);
  json["type"] = type_names.at(message.index());
  const std::string text = json.dump(-1, ' ', false, Json::error_handler_t::replace);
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

}  // namespace perftest::message
