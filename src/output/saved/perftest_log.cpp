#include "output/saved/perftest_log.h"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <limits>

#include "result/verdict.h"
#include "util/error.h"
#include "util/json_tree.h"
#include "util/text.h"
#include "util/units.h"

namespace perftest {
namespace {

constexpr double mebibyte_bits = 8.0 * mebibyte;

struct Title {
  SavedRun run;
  bool both_directions = false;
  std::size_t start = 0;
};

// A title's words are separated by spaces in a table, and by underscores in the JSON.
std::optional<Title> title_in(std::string_view line) {
  constexpr auto verbs = std::to_array<std::pair<std::string_view, const char*>>(
      {{"RDMA_Write", "write"}, {"RDMA_Read", "read"}, {"Atomic", "atomic"}, {"Send", "send"}});
  line = line.substr(0, line.find_last_not_of(" \t\r") + 1);
  if (!line.ends_with(" Test") && !line.ends_with("_Test")) return std::nullopt;
  for (const auto& [word, verb] : verbs) {
    const std::size_t at = line.find(word);
    if (at == std::string_view::npos) continue;
    std::string title(line.substr(at));
    std::ranges::replace(title, '_', ' ');
    const bool is_bandwidth = contains(title, " BW ");
    if (!is_bandwidth && !contains(title, " Latency ") && title != "Send Test") return std::nullopt;
    const char* kind = contains(title, " Latency ") ? "lat" : "burst_lat";
    return Title{{.tool = fmt::format("ib_{}_{}", verb, is_bandwidth ? "bw" : kind),
                  .is_from_perftest = true,
                  .settings = {{"title", title}}},
                 contains(title, "Bidirectional"),
                 at};
  }
  return std::nullopt;
}

// A setting's label in a table, its key in upstream's JSON, and our own name for it.
struct KnownSetting {
  std::string_view label;
  const char* member;
  const char* name;
};
constexpr auto known_settings = std::to_array<KnownSetting>({
    {"Device", "Device", "local.device"},
    {"Number of qps", "Number_of_qps", "workload.qps"},
    {"Threads", "Threads", "workload.threads"},
    {"Verified", "", "verified"},
    {"Connection type", "Connection_type", "workload.transport"},
    {"Provider", "Provider", "libfabric.provider"},
    {"Completion level", "Completion_level", "libfabric.completion"},
    {"Tagged", "Tagged", "tagged"},
    {"Using SRQ", "Using_SRQ", "shared_receives"},
    {"TX depth", "TX_depth", "queues.send_depth"},
    {"Post List", "Post_List", "queues.post_list"},
    {"CQ Moderation", "CQ_Moderation", "cq_moderation"},
    {"Mtu", "Mtu", "path.mtu_bytes"},
    {"Link type", "Link_type", "link_type"},
    {"GID index", "GID_index", "path.gid_index"},
    {"Max inline data", "Max_inline_data", "queues.inline_bytes"},
    {"Outstand reads", "Outstand_reads", "queues.outstanding_reads"},
    {"rdma_cm QPs", "rdma_cm_QPs", "rdma_cm"},
});

// With XRC and DC, the printed QP count includes both initiators and targets if a side has both.
void settle(SavedRun& run, bool both_directions) {
  const auto number = [&](const char* name) {
    const auto found = run.settings.find(name);
    return static_cast<std::uint64_t>(std::clamp(
        found == run.settings.end() ? 1 : parse_number(found->second).value_or(1), 1.0, 1e9));
  };
  run.transport = run.settings["workload.transport"];
  run.qps = number("workload.qps");
  run.threads = number("workload.threads");
  if ((run.transport == "XRC" || run.transport == "DC") &&
      (both_directions || run.tool.ends_with("_lat")))
    run.qps = (run.qps + 1) / 2;
  if (run.transport == "RawEth")
    run.tool.replace(0, std::string_view("ib_send").size(), "raw_ethernet");
  run.settings["workload.qps"] = std::to_string(run.qps);
  for (const auto& [name, value] : run.settings)
    if (!name.starts_with("local.")) run.variant += fmt::format("{}={}\n", name, value);
  run.place.insert(0, run.settings["local.device"]);
  if (const auto host = run.settings.find("local.host"); host != run.settings.end()) {
    // A system log puts each process's number after its name.
    run.place.insert(0, host->second.substr(0, host->second.find('[', 1)) + ' ');
  }
}

// The rate has six decimals and the bandwidth two, so either may be the more exact.
void set_bandwidth(Measurement& row, double figure, double unit_bits, double mpps) {
  const bool rate_is_finer = mpps * 1e6 > figure * 100;
  row.bits_per_second =
      rate_is_finer ? mpps * 8e6 * static_cast<double>(row.size_bytes) : figure * unit_bits;
  row.messages_per_second =
      *row.bits_per_second / 8 / static_cast<double>(std::max<std::uint64_t>(row.size_bytes, 1));
}

// Returns the LID, the QP number and the first PSN, which both ends print alike.
std::string_view address_after(std::string_view line, std::string_view label) {
  const std::size_t at = line.find(label);
  if (at == std::string_view::npos) return {};
  line.remove_prefix(at + label.size());
  const std::size_t psn = line.find(" PSN ");
  return line.substr(0, psn == std::string_view::npos ? psn : line.find(' ', psn + 5));
}

// As many numbers as the line has after its prefix, up to one for each column.
std::vector<double> cells_in(std::span<const std::string_view> words, std::size_t columns) {
  std::vector<double> cells;
  for (const std::string_view word : words.first(std::min(words.size(), columns))) {
    const auto cell = parse_number(word);
    const bool is_no_number = contains(word, "nan") || contains(word, "inf");
    if (cells.size() > 1 && (is_no_number || cell < 0.0 || cell > 1e18) && (cell || is_no_number))
      throw Error(fmt::format("the row has the {} figure {}",
                              cell < 0.0 && cell ? "negative" : "impossible",
                              printable(word, longest_shown)),
                  "no good run prints one");
    if (!cell || *cell < 0 || *cell > 1e18) break;
    cells.push_back(*cell);
  }
  return cells;
}

// A log can hold any number, so one that is out of range is clamped.
template <class Unsigned>
Unsigned whole(double number) {
  return static_cast<Unsigned>(std::clamp(
      number, 0.0, std::min(1e18, static_cast<double>(std::numeric_limits<Unsigned>::max()))));
}

void set_messages(Measurement& row, std::optional<double> messages) {
  row.messages = whole<std::uint64_t>(messages.value_or(0));
  if (messages == 0.0) row.messages_per_second = 0;
}

// A table and perftest's JSON give the verdict little to go by.
Evidence evidence_in_rows(const SavedRun& run, bool is_overloaded) {
  Evidence evidence;
  if (run.failure) evidence.stop = Error(*run.failure);
  evidence.has_one_load = std::ranges::all_of(run.rows, [&](const Measurement& row) {
    return row.offered_load() && row.offered_load() == run.rows.front().offered_load();
  });
  if (is_overloaded && evidence.has_one_load && !evidence.stop)
    evidence.stop = Error("requests never left");
  for (const Measurement& row : run.rows)
    evidence.rows.push_back(
        {.size_bytes = row.size_bytes,
         .is_measured = row.messages_per_second != 0.0,
         .lost = row.lost.value_or(0),
         .offered_messages = row.messages,
         .is_overload_test =
             row.offered_load() != run.rows.front().offered_load() || is_overloaded});
  return evidence;
}

std::optional<double> in_nanoseconds(std::optional<double> microseconds) {
  return microseconds ? std::optional(*microseconds * 1e3) : std::nullopt;
}

}  // namespace

void PerftestLog::take(std::string_view given, std::size_t number) {
  const std::string line = as_shown(given);
  auto title = title_in(line);
  const std::size_t waiting = line.find("* Waiting for client to connect");
  const std::string name = names_.source_of(line, title ? title->start : waiting);
  Source& source = sources_.try_emplace(name, Source{.name = name}).first->second;

  const bool follows_closing = std::exchange(source.has_just_closed, false);
  if (contains(line, "Waiting for client to connect")) source.is_waiting = true;
  take_failure(source, line, number);
  if (!title) {
    take_in_table(source, line);
    return;
  }
  // The last horizontal rule opened this table, so the previous table was never closed.
  if (follows_closing) tables_[source.tables.back()].is_open = true;
  source.tables.push_back(tables_.size());
  // Rows are large, so the spare room of thousands of tables would add up.
  if (!tables_.empty()) tables_.back().run.rows.shrink_to_fit();
  tables_.push_back({std::move(title->run), number, std::exchange(source.is_waiting, false),
                     title->both_directions});
  if (!name.empty())
    tables_.back().run.settings["local.host"] = name.substr(0, name.find_last_not_of(":| ") + 1);
}

void PerftestLog::take_in_table(Source& source, std::string_view line) {
  const std::size_t heading = line.find("#bytes");
  const bool is_one_direction = std::exchange(
      source.follows_direction,
      contains(line, " results:") || (source.follows_direction && heading == std::string::npos));
  Table* const table = source.tables.empty() ? nullptr : &tables_[source.tables.back()];
  if (table != nullptr) take_note(*table, line);
  if (table != nullptr && table->is_shared && contains(line, " results:")) table->is_shared = false;

  if (table == nullptr || (table->has_ended && !table->is_shared)) {
    if (heading != std::string::npos && contains(line, "#iterations") && !is_one_direction)
      throw Error("a table has no title above it, so its test is unknown", {},
                  "keep the lines from the title on");
    refuse_stray_row(source, line);
  } else if (heading != std::string::npos) {
    take_heading(source, line, heading);
  } else if (contains(line, "--------")) {
    table->is_open = false;
    const bool had_ended = std::exchange(table->has_ended, !table->run.rows.empty());
    source.has_just_closed = table->has_ended && !had_ended;
  } else {
    if (table->is_open || table->peer_has_rows) take_row(source, line);
    if (!table->has_heading) take_settings(source, line);
  }
}

void PerftestLog::take_note(Table& table, std::string_view line) {
  if (contains(line, ": this side counts what it sent")) table.is_confirmed = false;
  const std::size_t at = line.find(": lost ");
  if (at == std::string_view::npos || !contains(line, " messages (")) return;
  const Words words = words_of(line.substr(at));
  const auto count = [&](std::size_t index) {
    const double number = index < words.size() ? parse_number(words[index]).value_or(0) : 0;
    return number > 0 && number < 1e18 ? static_cast<std::uint64_t>(number) : 0;
  };
  // Both ends of one run may have written the same note.
  if (table.is_shared && count(2) == table.lost) return;
  table.lost += count(2);
  table.offered += std::max(count(2), count(4));
}

// Refuses a row that follows a closed table while an earlier table still has no row.
void PerftestLog::refuse_stray_row(const Source& source, std::string_view line) const {
  if (source.tables.size() < 2) return;
  const Table& earlier = tables_[source.tables[source.tables.size() - 2]];
  const Words words = words_of(line);
  if (!earlier.has_heading || !earlier.run.rows.empty() || earlier.run.failure ||
      words.size() < source.prefix_words ||
      cells_in(std::span(words).subspan(source.prefix_words), source.columns.size()).size() <
          source.columns.size())
    return;
  throw Error(fmt::format("the tables at lines {} and {} were written at once", earlier.line,
                          tables_[source.tables.back()].line),
              "nothing shows which row is whose",
              "give each run its own file, or a name before each of its lines");
}

void PerftestLog::take_failure(const Source& source, std::string_view line, std::size_t number) {
  if (!tells_of_failure(line)) return;
  const std::string text = printable(line.substr(line.find_first_not_of(" \t")), 200);
  const bool never_met = contains(line, "Couldn't connect to") ||
                         contains(line, "Unable to init the socket connection") ||
                         contains(line, ": cannot reach ");
  if (never_met || tables_.empty()) {
    unconnected_.push_back({.tool = fmt::format("line {}", number), .failure = text});
    return;
  }
  // A launcher may prefix only the lines of stdout.
  auto& failure =
      (source.tables.empty() ? tables_.back() : tables_[source.tables.back()]).run.failure;
  if (!failure) failure = text;
}

// The two ends of one run may write to one file, and then both print their headings before any row.
void PerftestLog::join_with_peers_table(Source& source, std::string_view remote_address) {
  if (source.tables.size() < 2) return;
  Table& table = tables_[source.tables.back()];
  Table& peers = tables_[source.tables[source.tables.size() - 2]];
  // On InfiniBand, a server's LID is enough. Elsewhere every LID is 0.
  const std::string_view lid = remote_address.substr(0, remote_address.find("QPN"));
  const bool is_peer = peers.local_address == remote_address ||
                       (peers.is_servers && !table.is_servers && contains(lid, "0x") &&
                        peers.local_address.starts_with(lid));
  if (!is_peer || peers.run.tool != table.run.tool || !peers.run.rows.empty() || peers.run.failure)
    return;
  // Only a client's settings have the depth of its send queue.
  if (!table.run.settings.contains("queues.send_depth")) {
    table.run = peers.run;
    table.awaits_gid = false;
  }
  table.is_shared = true;
  table.is_servers = false;
  table.peer_has_rows = peers.has_heading;
  peers.is_joined = true;
}

void PerftestLog::take_settings(Source& source, std::string_view line) {
  // The peer is identified by its LID, and by the GID on the next line.
  Table& table = tables_[source.tables.back()];
  if (table.local_address.empty()) table.local_address = address_after(line, "local address: ");
  if (const std::size_t at = line.find("remote address: ");
      at != std::string_view::npos && table.run.place.empty()) {
    table.run.place = " to " + std::string(line.substr(at + 16, line.find(" QPN") - at - 16));
    table.awaits_gid = true;
    join_with_peers_table(source, address_after(line, "remote address: "));
  } else if (std::exchange(table.awaits_gid, false) && contains(line, "GID: ")) {
    table.run.place.append(" ").append(words_of(line).back());
  }
  for (const KnownSetting& known : known_settings) {
    const std::size_t at = line.find(known.label);
    if (at == std::string_view::npos) continue;
    const std::size_t colon = line.find_first_not_of(" \t", at + known.label.size());
    if (colon == std::string_view::npos || line[colon] != ':') continue;
    if (const Words words = words_of(line.substr(colon + 1)); !words.empty())
      table.run.settings[known.name] = words.front().substr(0, words.front().find('['));
  }
}

void PerftestLog::take_heading(Source& source, std::string_view line, std::size_t at) {
  if (contains(line, "[cycles]")) throw Error("the table is in cycles, of an unknown length");
  source.prefix_words = words_of(line.substr(0, at)).size();
  source.columns.clear();
  for (const std::string_view word : words_of(line.substr(at))) {
    if (word.front() == '#' || word.front() == '9' || (word.front() == 't' && word != "tps") ||
        source.columns.empty() ||
        std::set<std::string_view>{"BW", "tps", "lost", "MsgRate"}.contains(word) ||
        word.starts_with("MsgRate[") || word.starts_with("CPU_") || word.starts_with("offered") ||
        word.starts_with("achieved"))
      source.columns.emplace_back(word);
    else
      source.columns.back().append(" ").append(word);
  }
  Table& table = tables_[source.tables.back()];
  table.has_heading = table.is_open = true;
}

void PerftestLog::take_row(const Source& source, std::string_view line) {
  const Words words = words_of(line);
  if (words.size() <= source.prefix_words) return;
  const std::vector<double> cells =
      cells_in(std::span(words).subspan(source.prefix_words), source.columns.size());
  Table& table = tables_[source.tables.back()];
  if (cells.empty() || (cells.size() == 1 && words.size() > source.prefix_words + 1)) return;
  if (cells.size() < source.columns.size() && !table.is_open) return;
  if (cells.size() < source.columns.size())
    throw Error(
        fmt::format("the row has {} numbers, for {} columns", cells.size(), source.columns.size()),
        "it is cut short or damaged");
  const auto cell = [&](std::string_view start) -> std::optional<double> {
    const auto found = std::ranges::find_if(
        source.columns, [&](const std::string& name) { return name.starts_with(start); });
    return found == source.columns.end()
               ? std::nullopt
               : std::optional(cells[static_cast<std::size_t>(found - source.columns.begin())]);
  };
  Measurement& row = table.run.rows.emplace_back(
      Measurement{.size_bytes = whole<std::uint32_t>(cells.front()),
                  .messages_per_second = cell("achieved"),
                  .both_directions = table.both_directions,
                  .latency_ns = {.mean = in_nanoseconds(cell("t_avg")),
                                 .p50 = in_nanoseconds(cell("t_typical")),
                                 .p99 = in_nanoseconds(cell("99%")),
                                 .max = in_nanoseconds(cell("t_max"))}});
  if (const auto offered = cell("offered")) row.load = {.offered_per_second = *offered};
  if (const auto lost = cell("lost")) row.lost = whole<std::uint64_t>(*lost);
  if (row.lost && cell("#iterations") > 0.0)
    row.lost_share = std::min(1.0, *cell("lost") / *cell("#iterations"));
  table.is_overloaded = table.is_overloaded || contains(line, "overloaded");
  table.has_peak = table.has_peak || cell("BW peak") != 0.0;
  if (const auto figure = cell("BW average"))
    set_bandwidth(row, *figure, cell("BW average[Gb") ? 1e9 : mebibyte_bits,
                  cell("MsgRate[").value_or(0));
  set_messages(row, cell("#iterations"));
}

void PerftestLog::conclude(Table& table) {
  SavedRun& run = table.run;
  auto& rows = run.rows;
  if (table.peer_has_rows && table.has_heading) {
    std::map<std::pair<std::uint64_t, std::optional<double>>, std::size_t> seen;
    std::erase_if(rows, [&](const Measurement& row) {
      return seen[{row.size_bytes, row.offered_load()}]++ % 2 == 1;
    });
  }
  // Only --run_infinitely has no peak, and no end. Its last row may be cut anywhere.
  const bool is_endless = table.is_open && !table.has_peak && rows.size() > 1 &&
                          rows.front().size_bytes == rows.back().size_bytes;
  if (is_endless) rows.pop_back();
  if (!run.failure && rows.empty())
    run.failure = fmt::format("the table at line {} has no row", table.line);
  if (!run.failure && table.is_open && !is_endless)
    run.failure =
        fmt::format("the table at line {} has no closing rule, so it may be cut short", table.line);
  settle(run, table.both_directions);
  Evidence evidence = evidence_in_rows(run, table.is_overloaded);
  evidence.is_raw = run.tool.starts_with("raw_");
  // Loss that failed the run would have left its error in the log too.
  evidence.allows_loss = table.lost > 0;
  const bool needs_note = table.lost > 0 && !rows.empty() && !rows.back().lost;
  if (needs_note) {
    evidence.rows.back().lost = table.lost;
    for (RowEvidence& row : evidence.rows) row.offered_messages = 0;
    evidence.rows.back().offered_messages = table.offered;
  }
  // The note on loss covers the whole run, and does not say at which size it happened.
  for (Measurement& row : rows) {
    if (needs_note && rows.front().size_bytes == rows.back().size_bytes)
      row.lost_share = static_cast<double>(table.lost) / static_cast<double>(table.offered);
    if (!table.is_confirmed) row.is_confirmed = false;
  }
  for (RowEvidence& row : evidence.rows) row.is_confirmed = table.is_confirmed;
  run.take(judge(evidence));
}

// A server's table repeats its client's, and a read server's table has no heading.
std::vector<SavedRun> PerftestLog::finish() {
  std::set<RowName> with_client;
  for (const Table& table : tables_)
    if (!table.is_servers) add_row_names(with_client, table.run);
  std::vector<SavedRun> runs = std::move(unconnected_);
  for (Table& table : tables_) {
    SavedRun& run = table.run;
    if (table.is_joined) continue;
    if (table.is_servers && !run.failure && (is_among(with_client, run) || !table.has_heading))
      continue;
    conclude(table);
    runs.push_back(std::move(run));
  }
  return runs;
}

// Upstream's JSON names no unit, so the bandwidth's unit is inferred from the message rate.
SavedRun read_perftest_json(const std::string& text) try {
  const Tree tree = Tree::parse(text);
  const Tree& settings = tree.at("test_info");
  const Tree& results = tree.at("results");
  auto title = title_in(text_in(settings, "test"));
  if (!title) throw Error("its JSON names an unknown test");
  if (!results.contains("MsgSize"))
    throw Error("its JSON was written under --output, and has no size");
  SavedRun& run = title->run;
  for (const KnownSetting& known : known_settings)
    if (const Tree& value = member_of(settings, known.member); !value.is_null())
      run.settings[known.name] = value.is_string() ? value.get<std::string>() : text_of(value);
  const auto time = [&](const char* name) {
    return in_nanoseconds(value_of<double>(results, name));
  };
  Measurement& row =
      run.rows.emplace_back(Measurement{.size_bytes = whole<std::uint32_t>(results.at("MsgSize")),
                                        .both_directions = title->both_directions,
                                        .latency_ns = {.mean = time("t_avg"),
                                                       .p50 = time("t_typical"),
                                                       .p99 = time("percentile_99"),
                                                       .max = time("t_max")}});
  if (const auto figure = value_of<double>(results, "BW_average")) {
    const double mpps = results.at("MsgRate");
    const double implied_unit = mpps * 8e6 * static_cast<double>(row.size_bytes) / *figure;
    set_bandwidth(row, *figure, implied_unit > std::sqrt(1e9 * mebibyte_bits) ? 1e9 : mebibyte_bits,
                  mpps);
  }
  set_messages(row, value_of<double>(results, "n_iterations"));
  for (const auto& [name, figure] : results.items())
    if (figure.is_number() && figure.get<double>() < 0)
      throw Error(
          fmt::format("its JSON has a negative figure for {}", printable(name, longest_shown)),
          "no good run prints one");
  settle(run, title->both_directions);
  run.take(judge(evidence_in_rows(run, false)));
  return std::move(run);
} catch (const Tree::exception&) {
  throw Error("perftest wrote JSON that is not valid, as it does before 6.18", {},
              "give the table that it printed");
}

}  // namespace perftest
