#include "commands/compare/comparison_text.h"

#include <fmt/format.h>

#include <algorithm>

#include "output/html/markup.h"
#include "util/json_tree.h"

namespace perftest {
namespace {

constexpr auto compared_words = name_table<Compared>({{Compared::bandwidth, "bandwidth"},
                                                      {Compared::median, "median"},
                                                      {Compared::mean, "mean"},
                                                      {Compared::tail, "99%"},
                                                      {Compared::rate, "achieved rate"},
                                                      {Compared::loss, "loss"}});
constexpr auto compared_keys = name_table<Compared>({{Compared::bandwidth, "bits_per_second"},
                                                     {Compared::median, "p50_ns"},
                                                     {Compared::mean, "mean_ns"},
                                                     {Compared::tail, "p99_ns"},
                                                     {Compared::rate, "messages_per_second"},
                                                     {Compared::loss, "lost_share"}});

std::string as_percent(double ratio) {
  return ratio > 100 ? "+9900% or more" : fmt::format("{:+.1f}%", 100 * (ratio - 1));
}

const char* verdict_of(const Change& change) {
  if (change.is_unsure) return "unsure";
  return change.is_past_threshold ? "regression" : "ok";
}

std::string show_figure(Compared figure, double value) {
  if (figure == Compared::bandwidth) return show_bits(value);
  if (figure == Compared::rate) return show_count(value) + "/s";
  return figure == Compared::loss ? fmt::format("{:.3g}%", 100 * value) : show_nanoseconds(value);
}

std::string show_change(const Change& change) {
  if (change.figure == Compared::loss)
    return fmt::format("{:+.1f} points", 100 * (change.after - change.before));
  return change.before == change.after ? as_percent(1) : as_percent(change.after / change.before);
}

std::string changes_text(const Comparison& comparison) {
  std::vector<Cells> table{{"Row", "Figure", "Old", "New", "Change", "Interval", "Verdict"}};
  for (const Change& change : comparison.changes) {
    table.push_back(
        {printable(change.row, 120), std::string(name_in(compared_words, change.figure)),
         show_figure(change.figure, change.before), show_figure(change.figure, change.after),
         show_change(change),
         change.ratio ? as_percent(change.ratio->low) + " to " + as_percent(change.ratio->high)
                      : "",
         change.is_past_threshold && !change.is_unsure ? "REGRESSION" : verdict_of(change)});
  }
  return comparison.changes.empty() ? "" : in_columns(table) + '\n';
}

std::string titled_list(const char* title, const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) text += "  " + printable(line) + '\n';
  return text.empty() ? "" : fmt::format("{}:\n{}\n", title, text);
}

// A spreadsheet takes a cell that starts with one of these for a formula.
std::string csv_text(const std::string& text) {
  std::string cell = !text.empty() && contains("=+-@", text.substr(0, 1)) ? "\"'" : "\"";
  for (const char letter : printable(text)) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

}  // namespace

std::string comparison_text(const Comparison& comparison, Thresholds thresholds) {
  std::vector<std::string> differences;
  differences.reserve(comparison.differences.size());
  for (const auto& [setting, before, after] : comparison.differences)
    differences.push_back(fmt::format("{}: {} -> {}", setting, before == "null" ? "unset" : before,
                                      after == "null" ? "unset" : after));
  std::string text = changes_text(comparison) + titled_list("What else differs", differences) +
                     titled_list("Missing from NEW", comparison.missing) +
                     titled_list("Runs that were not good", comparison.failures);
  if (comparison.has_perftest) text.append(perftest_caveat).append("\n");
  if (comparison.added > 0) text += fmt::format("Rows that only NEW has: {}.\n", comparison.added);
  const auto count = comparison.changes.size();
  if (const auto single = std::ranges::count_if(
          comparison.changes,
          [](const Change& change) { return !change.ratio && change.figure != Compared::loss; });
      single > 0)
    text += fmt::format(
        "Without repeats the noise cannot be judged, so {} of {} rest on the threshold alone. "
        "Measure with --repeat 5.\n",
        single, count);
  if (const auto unsure = std::ranges::count_if(comparison.changes, &Change::is_unsure); unsure > 0)
    text += fmt::format(
        "Unsure: {} failed the threshold, though noise could explain that. A larger "
        "--repeat would tell.\n",
        counted(unsure, "figure"));
  const bool has_tail = std::ranges::count(comparison.changes, Compared::tail, &Change::figure) > 0;
  return text +
         fmt::format("{}: {} of {} figures regressed by more than {:g}%{}{}{}.\n",
                     comparison.is_good() ? "Pass" : "Fail",
                     std::ranges::count_if(comparison.changes, &Change::is_past_threshold), count,
                     100 * thresholds.primary,
                     has_tail ? fmt::format(", or {:g}% in the tail", 100 * thresholds.tail) : "",
                     comparison.missing.empty()
                         ? ""
                         : fmt::format("; rows missing: {}", comparison.missing.size()),
                     comparison.failures.empty()
                         ? ""
                         : fmt::format("; runs not good: {}", comparison.failures.size()));
}

std::string comparison_json(const Comparison& comparison, Thresholds thresholds) {
  Tree tree{{"format", 1},
            {"good", comparison.is_good()},
            {"threshold", thresholds.primary},
            {"tail_threshold", thresholds.tail},
            {"changes", Tree::array()},
            {"missing", comparison.missing},
            {"added", comparison.added},
            {"failures", comparison.failures},
            {"differences", Tree::array()}};
  for (const Change& change : comparison.changes)
    tree["changes"].push_back(
        {{"row", change.row},
         {"figure", name_in(compared_keys, change.figure)},
         {"old", change.before},
         {"new", change.after},
         {"ratio_interval", change.ratio ? Tree{change.ratio->low, change.ratio->high} : Tree()},
         {"verdict", verdict_of(change)}});
  for (const auto& [setting, before, after] : comparison.differences)
    tree["differences"].push_back({{"setting", setting}, {"old", before}, {"new", after}});
  return text_of(tree) + '\n';
}

std::string comparison_csv(const Comparison& comparison) {
  std::string text = "row,figure,old,new,ratio,ratio_low,ratio_high,verdict\n";
  for (const Change& change : comparison.changes)
    text += fmt::format(
        "{},{},{:.9g},{:.9g},{},{},{}\n", csv_text(change.row),
        name_in(compared_keys, change.figure), change.before, change.after,
        change.before > 0 ? fmt::format("{:.6g}", change.after / change.before) : "",
        change.ratio ? fmt::format("{:.6g},{:.6g}", change.ratio->low, change.ratio->high) : ",",
        verdict_of(change));
  for (const std::string& row : comparison.missing) text += csv_text(row) + ",,,,,,,missing\n";
  for (const std::string& run : comparison.failures) text += csv_text(run) + ",,,,,,,failed\n";
  return text;
}

}  // namespace perftest
