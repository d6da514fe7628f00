#include "output/cases.h"

#include <fmt/format.h>

#include <algorithm>

#include "output/html/markup.h"
#include "output/saved/archive.h"
#include "util/json_tree.h"
#include "util/units.h"

namespace perftest {
namespace {

// Returns the headline figure of the last size and rate.
std::string main_figure(const std::vector<Measurement>& rows) {
  if (rows.empty()) return {};
  std::vector<const Measurement*> repeats;
  for (const Measurement& row : rows)
    if (row.size_bytes == rows.back().size_bytes &&
        row.offered_load() == rows.back().offered_load() &&
        row.loss_goal() == rows.back().loss_goal())
      repeats.push_back(&row);
  const std::string at = " at " + show_size(rows.back().size_bytes);
  if (const auto bits = mean_of(repeats, row_figure::bits_per_second)) return show_bits(*bits) + at;
  const auto median = mean_of(repeats, row_figure::p50_ns);
  return median ? show_nanoseconds(*median) + at : "";
}

}  // namespace

CaseResult case_from(const std::string& tool, const std::string& output, const std::string& kind) {
  Tree document = Tree::parse(output, nullptr, false);
  // The tool may have crashed, or failed after it had written a successful result.
  if (!document.is_object() || (document.at("status") == "complete" && !kind.empty()))
    document = {{"format", 1},
                {"tool", tool},
                {"status", "failed"},
                {"reason", kind.empty() ? "it gave no result" : kind},
                {"device_kind", nullptr},
                {"results", Tree::array()}};
  const SavedRun run = parse_archive(text_of(document), {}).runs.at(0);
  CaseResult result{.group = tool,
                    .outcome = run.failure ? Outcome::fail : Outcome::pass,
                    .reason = run.failure.value_or(""),
                    .figure = main_figure(run.rows),
                    .document = text_of(document),
                    .notes = run.notes};
  if (value_of<bool>(document, "unsupported") == true) result.outcome = Outcome::not_run;
  return result;
}

std::string junit_xml(const std::string& name, std::span<const CaseResult> cases) {
  std::string body;
  double seconds = 0;
  for (const CaseResult& each : cases) {
    seconds += each.seconds;
    body += fmt::format("    <testcase classname=\"{}\" name=\"{}\" time=\"{:.3f}\">",
                        escaped(each.group), escaped(each.name), each.seconds);
    if (each.outcome == Outcome::fail)
      body += fmt::format("<failure message=\"{0}\">{0}</failure>", escaped(each.reason));
    if (each.outcome == Outcome::not_run)
      body += fmt::format("<skipped message=\"{}\"/>", escaped(each.reason));
    if (!each.figure.empty())
      body += fmt::format("<system-out>{}</system-out>", escaped(each.figure));
    if (!each.notes.empty())
      body += fmt::format("<system-err>{}</system-err>", escaped(join(each.notes, "; ")));
    body += "</testcase>\n";
  }
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
      "  <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" errors=\"0\" skipped=\"{}\" "
      "time=\"{:.3f}\">\n{}  </testsuite>\n</testsuites>\n",
      escaped(name), cases.size(), std::ranges::count(cases, Outcome::fail, &CaseResult::outcome),
      std::ranges::count(cases, Outcome::not_run, &CaseResult::outcome), seconds, body);
}

std::string suite_document(const std::string& name, std::string_view status,
                           std::chrono::system_clock::time_point started_at,
                           std::span<const CaseResult> cases) {
  Tree list = Tree::array();
  std::vector<std::string> runs;
  for (const CaseResult& each : cases) {
    const bool has_run = each.outcome != Outcome::not_run && !each.document.empty();
    list.push_back({{"line", each.name},
                    {"outcome", name_in(outcome_names, each.outcome)},
                    {"reason", each.reason.empty() ? Tree() : Tree(each.reason)},
                    {"seconds", each.seconds},
                    {"run", has_run ? Tree(runs.size()) : Tree()}});
    if (has_run) runs.push_back(each.document);
  }
  return fmt::format(
      "{{\"format\":1,\"suite\":{},\"status\":\"{}\",\"started_at\":\"{}\",\"cases\":{},\"runs\":["
      "\n{}\n]}}\n",
      text_of(Tree(name)), status, show_time(started_at), text_of(list), join(runs, ",\n"));
}

}  // namespace perftest
