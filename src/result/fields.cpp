#include "result/fields.h"

#include <algorithm>
#include <array>
#include <type_traits>

#include "result/field_parts.h"
#include "result/merge.h"
#include "stats/series.h"
#include "util/json_tree.h"

namespace perftest {

namespace {

// How the values of several threads become one.
enum class Merge : std::uint8_t { none, sum, largest, all, any, first };

template <class Value>
struct Plain {
  using Type = Value;
};
template <class Value>
struct Plain<std::optional<Value>> {
  using Type = Value;
};

template <Merge Rule, class Value>
void merge_into(Value& sum, const Value& more) {
  if constexpr (Rule == Merge::largest || Rule == Merge::any)
    sum = std::max(sum, more);
  else if constexpr (Rule == Merge::all)
    sum = sum && more;
  else if constexpr (Rule == Merge::first)
    sum = sum ? sum : more;
  else if constexpr (std::is_arithmetic_v<Value>)
    sum += more;
  else
    add_known(sum, more);
}

template <auto Member, Merge Rule>
void merge_member(Measurement& sum, const Measurement& thread) {
  merge_into<Rule>(sum.*Member, thread.*Member);
}

// A field that is one member of `Measurement`, as it stands.
template <auto Member, Merge Rule = Merge::none>
constexpr Field member(std::string_view key, std::string_view unit, Csv csv = Csv::left_out) {
  using Value = std::remove_cvref_t<decltype(std::declval<Measurement>().*Member)>;
  Field field{
      .key = key,
      .unit = unit,
      .csv = csv,
      .write = [](const Measurement& row, const Plan&) { return json_of(row.*Member); },
      .read = [](const Tree& json,
                 Measurement& row) { row.*Member = json.get<typename Plain<Value>::Type>(); }};
  if constexpr (Rule != Merge::none) field.merge = merge_member<Member, Rule>;
  return field;
}

constexpr Field of_whole_row(Field field) {
  field.is_of_threads = false;
  return field;
}

bool is_bandwidth(const Plan& plan) { return !plan.measured().workload.test.is_latency(); }

void merge_load(Measurement& sum, const Measurement& thread) {
  if (!thread.load) return;
  const Load so_far = sum.load.value_or(Load{});
  sum.load = {so_far.offered_per_second + thread.load->offered_per_second,
              so_far.late + thread.load->late, so_far.held + thread.load->held,
              so_far.unsent + thread.load->unsent};
}

Json describe_thread(const Measurement& thread, const Plan& plan) {
  Json json;
  for (const Field& field : fields())
    if (field.is_of_threads) json[std::string(field.key)] = field.write(thread, plan);
  json["device"] = thread.device;
  return json;
}

using Row = Measurement;

// clang-format off
constexpr auto all_fields = std::to_array<Field>({
  member<&Row::size_bytes>("size_bytes", "bytes", Csv::column),
  member<&Row::messages, Merge::sum>("messages", "messages", Csv::column),
  {.key = "samples", .unit = "samples", .csv = Csv::column,
   .write = [](const Row& row, const Plan& plan) { return is_bandwidth(plan) ? Json() : Json(row.samples); },
   .read = [](const Tree& json, Row& row) { row.samples = json; }},
  {.key = "samples_left_out", .unit = "samples",
   .write = [](const Row& row, const Plan&) { return row.latency ? Json(row.latency->left_out) : Json(); }},
  member<&Row::lost, Merge::sum>("lost", "messages", Csv::column),
  member<&Row::is_confirmed, Merge::all>("confirmed", ""),
  member<&Row::partial, Merge::any>("partial", "", Csv::column),
  member<&Row::stopped_at, Merge::first>("stopped_at_seconds", "s"),
  member<&Row::seconds, Merge::largest>("seconds", "s", Csv::column),
  member<&Row::bits_per_second>("bits_per_second", "bit/s", Csv::column),
  {.key = "peak_bits_per_second", .unit = "bit/s", .csv = Csv::column,
   .write = [](const Row& row, const Plan& plan) {
     const auto& peak = row.peak_messages_per_second;
     return is_bandwidth(plan) && plan.output.peak && peak ? Json(row.bits(*peak)) : Json();
   }},
  member<&Row::messages_per_second>("messages_per_second", "messages/s", Csv::column),
  {.key = "direction", .csv = Csv::column,
   .write = [](const Row& row, const Plan&) { return Json(row.both_directions ? "both" : "one-way"); },
   .read = [](const Tree& json, Row& row) { row.both_directions = json == "both"; }},
  // It is read as a rate limit, until "latency_kind" shows that it is a --load.
  {.key = "offered_rate", .unit = "messages/s",
   .write = [](const Row& row, const Plan&) { return json_of(row.load ? row.offered_load() : row.limit_per_second); },
   .read = [](const Tree& json, Row& row) { row.limit_per_second = json.get<double>(); }},
  {.key = "latency_kind", .csv = Csv::column,
   .write = [](const Row& row, const Plan&) {
     return row.latency ? Json(name_in(latency_kind_names, row.latency->kind)) : Json();
   },
   .read = [](const Tree& json, Row& row) {
     if (row.limit_per_second && json == name_in(latency_kind_names, LatencyKind::from_due))
       row.load = {.offered_per_second = *std::exchange(row.limit_per_second, std::nullopt)};
   }},
  {.key = "latency_ns", .unit = "ns",
   .write = [](const Row& row, const Plan&) { return row.latency ? describe(row.latency_ns) : Json(); },
   .read = [](const Tree& json, Row& row) { row.latency_ns = read_latency_figures(json); }},
  {.key = "directions", .unit = "bit/s",
   .write = [](const Row& row, const Plan&) {
     return !row.outward ? Json() : Json{{"local_bits_per_second", row.bits(row.outward->per_second())},
                                         {"remote_bits_per_second", row.bits(row.inward->per_second())}};
   }},
  member<&Row::second_port_share>("second_port_share", "share"),
  member<&Row::cpu_percent>("cpu_percent", "%"),
  {.key = "counters",
   .write = [](const Row& row, const Plan&) {
     Json changes = Json::object();
     for (const auto& [name, change] : row.counters) changes[name] = change;
     return changes;
   }},
  {.key = "strays", .unit = "frames",
   .write = [](const Row& row, const Plan&) { return row.strays ? describe(*row.strays) : Json(); },
   .read = [](const Tree& json, Row& row) { row.strays = read_strays(json); },
   .merge = merge_member<&Row::strays, Merge::sum>},

  of_whole_row(member<&Row::repeat>("repeat", "")),
  of_whole_row({.key = "latency_intervals_ns", .unit = "ns",
   .write = [](const Row& row, const Plan&) { return row.latency ? describe_intervals(*row.latency) : Json(); }}),
  of_whole_row({.key = "load", .unit = "requests",
   .write = [](const Row& row, const Plan&) {
     return !row.load ? Json() : Json{{"held", row.load->held}, {"late", row.load->late}, {"unsent", row.load->unsent},
                                      {"generator_fell_behind", row.generator_fell_behind()}};
   },
   .read = [](const Tree& json, Row& row) {
     const auto count = [&](const char* name) { return value_of<std::uint64_t>(json, name).value_or(0); };
     row.load = {row.offered_load().value_or(row.limit_per_second.value_or(0)), count("late"), count("held"), count("unsent")};
     row.limit_per_second.reset();
   },
   .merge = merge_load}),
  of_whole_row({.key = "timestamps_ns", .unit = "ns",
   .write = [](const Row& row, const Plan&) {
     const auto of = [](const Latency& part) { return describe(figures_of(part.samples, part)); };
     return !row.split ? Json() : Json{{"to_completion", of(row.split->to_completion)}, {"in_host", of(row.split->in_host)}};
   }}),
  of_whole_row({.key = "timestamps_left_out", .unit = "samples",
   .write = [](const Row& row, const Plan& plan) {
     return plan.measured().workload.timestamps ? Json(row.impossible_timestamps) : Json();
   },
   .read = [](const Tree& json, Row& row) { row.impossible_timestamps = json; },
   .merge = merge_member<&Row::impossible_timestamps, Merge::sum>}),
  of_whole_row(member<&Row::background_bits_per_second>("background_bits_per_second", "bit/s")),
  of_whole_row({.key = "series", .unit = "messages",
   .write = [](const Row& row, const Plan&) {
     return Json{{"slot_seconds", Series::first_seconds}, {"slots_of_one_length", Series::bins_of_one_length},
                 {"messages", row.series}};
   },
   .read = [](const Tree& json, Row& row) { json.at("messages").get_to(row.series); }}),
  of_whole_row(member<&Row::qp_messages>("qp_messages", "messages")),
  of_whole_row({.key = "threads",
   .write = [](const Row& row, const Plan& plan) {
     Json list = Json::array();
     for (const Row& thread : row.threads) list.push_back(describe_thread(thread, plan));
     return list;
   },
   .read = [](const Tree& json, Row& row) { for (const Tree& each : json) row.threads.push_back(read_measurement(each)); }}),
  of_whole_row({.key = "devices",
   .write = [](const Row& row, const Plan& plan) {
     Json list = Json::array();
     for (const DeviceShare& device : row.devices) list.push_back(describe(device, row, is_bandwidth(plan)));
     return list;
   },
   .read = [](const Tree& json, Row& row) { for (const Tree& each : json) row.devices.push_back(read_device(each)); }}),
  of_whole_row(member<&Row::offered_messages>("offered_messages", "messages")),
  of_whole_row(member<&Row::mean_size_bytes>("mean_size_bytes", "bytes")),
  of_whole_row({.key = "to_server",
   .write = [](const Row& row, const Plan&) { return describe(row.to_server); },
   .read = [](const Tree& json, Row& row) { row.to_server = read_direction_totals(json); }}),
  of_whole_row({.key = "to_client",
   .write = [](const Row& row, const Plan&) { return describe(row.to_client); },
   .read = [](const Tree& json, Row& row) { row.to_client = read_direction_totals(json); }}),
  of_whole_row({.key = "search",
   .write = [](const Row& row, const Plan& plan) { return row.search ? describe(*row.search, row, plan) : Json(); },
   .read = [](const Tree& json, Row& row) { row.search = std::make_shared<SearchResult>(read_search(json)); }}),
  of_whole_row({.key = "rules",
   .write = [](const Row& row, const Plan&) { return row.rule_costs ? describe(*row.rule_costs) : Json(); },
   .read = [](const Tree& json, Row& row) { row.rule_costs = std::make_shared<RuleCosts>(read_rule_costs(json)); }}),
  of_whole_row(member<&Row::dropped_by_receiver>("dropped_by_receiver", "messages")),
  of_whole_row(member<&Row::frames_before_joining, Merge::sum>("frames_before_joining", "frames")),
  of_whole_row(member<&Row::stalled_seconds>("stalled_seconds", "s")),
  of_whole_row(member<&Row::is_overload_test, Merge::all>("overload_test", "")),
  of_whole_row({.key = "histogram", .unit = "samples",
   .write = [](const Row& row, const Plan&) {
     return row.latency ? describe_histogram(row.latency->samples, *row.latency) : Json();
   },
   .read = [](const Tree& json, Row& row) { row.tail = read_tail(json); }}),
});
// clang-format on

FlowPorts ports_of(const FlowResult& flow, const StreamPlan& plan) {
  const Headers& own = plan.raw->headers;
  FlowPorts ports{.source = own.source.port + flow.flow,
                  .destination = own.destination.port + flow.flow};
  if (plan.role.side == Side::server) std::swap(ports.source, ports.destination);
  return ports;
}

}  // namespace

std::span<const Field> fields() { return all_fields; }

void add_figures(Measurement& row, const StreamPlan& plan) {
  if (row.messages_per_second && !plan.workload.test.is_latency())
    row.bits_per_second = row.bits(*row.messages_per_second);
  row.lost_share = row.share_lost();
  if (row.latency) {
    row.samples = row.latency->samples.count();
    row.latency_ns = figures_of(row.latency->samples, *row.latency);
  }
  for (FlowResult& flow : row.flows) {
    flow.ports = ports_of(flow, plan);
    if (flow.samples) flow.median_ns = row.latency->nanoseconds(flow.samples->median());
  }
  for (Measurement& thread : row.threads) add_figures(thread, plan);
}

Json describe(const Measurement& row, const Plan& plan) {
  Json json;
  for (const Field& field : fields()) json[std::string(field.key)] = field.write(row, plan);
  return json;
}

Measurement read_measurement(const Tree& json) {
  Measurement row;
  for (const Field& field : fields())
    if (const Tree& value = member_of(json, std::string(field.key).c_str());
        field.read != nullptr && !value.is_null())
      field.read(value, row);
  return row;
}

}  // namespace perftest
