#include "commands/compare/regressions.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <set>
#include <tuple>

namespace perftest {
namespace {

// The repeats of one row.
struct Repeats {
  const SavedRun* run = nullptr;
  std::string variant;
  std::vector<const Measurement*> rows;
  bool is_matched = false;
};

using RowKey = std::tuple<std::string, std::optional<double>, std::uint64_t, std::optional<double>>;

struct Variants {
  std::vector<Repeats> each;  // These are in the order of the file.
  std::map<std::tuple<std::string, std::string_view>, std::size_t> places;
};

// A failed run's rows are included, since it may only have missed a limit.
std::map<RowKey, Variants> rows_of(std::span<const SavedRun> runs) {
  std::map<RowKey, Variants> rows;
  for (const SavedRun& run : runs) {
    for (const Measurement& row : run.rows) {
      if (!row.bits_per_second && !row.latency_ns.p50 && !row.latency_ns.mean && !run.failure)
        continue;
      Variants& variants = rows[{test_name(run, row.both_directions), row.offered_load(),
                                 row.size_bytes, row.loss_goal()}];
      const std::string variant = variant_of(run, row);
      const auto [place, is_new] =
          variants.places.try_emplace({variant, run.place}, variants.each.size());
      if (is_new) variants.each.push_back({&run, variant});
      if (!row.partial) variants.each[place->second].rows.push_back(&row);
    }
  }
  return rows;
}

std::string row_name(const RowKey& key, const Repeats& repeats, bool is_one_of_several) {
  const auto& [test, load, size, loss_goal] = key;
  std::string name = fmt::format("{}, {} B", test, size);
  if (load) name += fmt::format(" at {:.0f}/s", *load);
  if (loss_goal) name += fmt::format(", loss goal {:g}%", 100 * *loss_goal);
  if (!is_one_of_several) return name;
  return fmt::format("{} [{}]", name,
                     repeats.run->command.empty() ? repeats.run->place : repeats.run->command);
}

// Rows with the same options and hosts are paired first, then rows with the same options on other
// hosts. The rest are paired in file order.
std::vector<Repeats*> partners_for(const Variants& before, Variants& after) {
  std::vector<Repeats*> partners(before.each.size());
  for (const int likeness : {2, 1, 0}) {
    using Key = std::pair<std::string_view, std::string_view>;
    const auto key_of = [&](const Repeats& repeats) {
      return Key(likeness > 0 ? repeats.variant : std::string_view(),
                 likeness > 1 ? repeats.run->place : std::string_view());
    };
    std::map<Key, std::deque<Repeats*>> free;
    for (Repeats& repeats : after.each)
      if (!repeats.is_matched) free[key_of(repeats)].push_back(&repeats);
    for (std::size_t index = 0; index < partners.size(); ++index) {
      std::deque<Repeats*>& alike = free[key_of(before.each[index])];
      if (partners[index] != nullptr || alike.empty()) continue;
      partners[index] = alike.front();
      partners[index]->is_matched = true;
      alike.pop_front();
    }
  }
  return partners;
}

RowFigure figure_for(Compared figure) {
  switch (figure) {
    case Compared::bandwidth:
      return row_figure::bits_per_second;
    case Compared::median:
      return row_figure::p50_ns;
    case Compared::mean:
      return row_figure::mean_ns;
    case Compared::tail:
      return row_figure::p99_ns;
    case Compared::rate:
      return row_figure::messages_per_second;
    case Compared::loss:
      break;
  }
  return row_figure::lost_share;
}

// Noise is a share of the figure, so it is judged on logarithms.
std::vector<double> logarithms(const Repeats& repeats, Compared figure) {
  std::vector<double> values;
  for (const Measurement* row : repeats.rows)
    if (const std::optional<double>& value = figure_for(figure)(*row))
      values.push_back(std::log(std::max(*value, 1e-9)));
  return values;
}

struct Samples {
  Change change;
  std::vector<double> before;
  std::vector<double> after;
};

// Returns false if the two rows have no figure in common.
bool add_samples(std::vector<Samples>& all, const std::string& row, const Repeats& before,
                 const Repeats& after) {
  if (before.rows.empty() || after.rows.empty()) return false;
  // A send rate cannot be compared with a delivered rate. Most logs do not say which they hold.
  if (!before.run->is_from_perftest && before.rows.front()->is_confirmed &&
      !after.rows.front()->is_confirmed)
    return false;
  // No link has a latency of zero, and nothing can be worse than a rate of zero.
  if (mean_of(before.rows, row_figure::bits_per_second) == 0.0) return false;
  for (const RowFigure latency : {row_figure::p50_ns, row_figure::mean_ns, row_figure::p99_ns})
    if (mean_of(before.rows, latency) == 0.0 || mean_of(after.rows, latency) == 0.0) return false;
  const auto add = [&](Compared figure) {
    auto old = mean_of(before.rows, figure_for(figure));
    // A log mentions loss only if there was some.
    if (figure == Compared::loss && !old && before.run->is_from_perftest &&
        after.run->is_from_perftest)
      old = 0;
    const auto recent = mean_of(after.rows, figure_for(figure));
    if (!old || !recent || (figure == Compared::loss && *old + *recent == 0)) return false;
    all.push_back(
        {{row, figure, *old, *recent}, logarithms(before, figure), logarithms(after, figure)});
    return true;
  };
  if (!add(Compared::bandwidth) && !add(Compared::median) && !add(Compared::mean)) return false;
  // Only upstream's timed runs have no tail.
  if (!add(Compared::tail) && before.rows.front()->latency_ns.p99 && !after.run->is_from_perftest)
    return false;
  if (before.rows.front()->offered_load()) add(Compared::rate);
  add(Compared::loss);
  return true;
}

void add_differences(std::set<Difference>& all, const SavedRun& before, const SavedRun& after) {
  for (const auto& [name, value] : before.settings)
    if (const auto found = after.settings.find(name);
        found != after.settings.end() && found->second != value)
      all.insert({name, value, found->second});
}

// Noise never excuses a figure that is past its threshold, since a broken machine is often erratic.
Change weigh(const Samples& samples, std::size_t count, Thresholds thresholds) {
  Change change = samples.change;
  if (change.figure == Compared::loss) {
    change.is_past_threshold = change.after > change.before + thresholds.primary;
    return change;
  }
  const bool more_is_better =
      change.figure == Compared::bandwidth || change.figure == Compared::rate;
  const double threshold = change.figure == Compared::tail ? thresholds.tail : thresholds.primary;
  change.is_past_threshold = more_is_better ? change.after < change.before * (1 - threshold)
                                            : change.after > change.before * (1 + threshold);

  const auto interval = shift_between(samples.before, samples.after, count);
  if (!interval) return change;
  change.ratio = {std::exp(interval->low), std::exp(interval->high)};
  const double gap = more_is_better
                         ? std::ranges::min(samples.before) - std::ranges::max(samples.after)
                         : std::ranges::min(samples.after) - std::ranges::max(samples.before);
  const bool is_gross = gap > std::log(1.5);
  change.is_unsure = change.is_past_threshold && !is_gross &&
                     (more_is_better ? change.ratio->high >= 1 : change.ratio->low <= 1);
  return change;
}

void scan_runs(Comparison& comparison, std::span<const SavedRun> runs, const char* which) {
  for (const SavedRun& run : runs) {
    comparison.has_perftest = comparison.has_perftest || run.is_from_perftest;
    if (run.failure)
      comparison.failures.push_back(fmt::format(
          "{}, {}: {}", which, run.command.empty() ? run.tool : run.command, *run.failure));
  }
}

}  // namespace

bool Comparison::is_good() const {
  return !changes.empty() && missing.empty() && failures.empty() &&
         std::ranges::none_of(changes, &Change::is_past_threshold);
}

Comparison compare_runs(std::span<const SavedRun> before, std::span<const SavedRun> after,
                        Thresholds thresholds) {
  Comparison comparison;
  scan_runs(comparison, before, "OLD");
  scan_runs(comparison, after, "NEW");
  auto later = rows_of(after);
  std::vector<Samples> all;
  std::set<std::pair<const SavedRun*, const SavedRun*>> matched;
  for (const auto& [key, variants] : rows_of(before)) {
    const std::vector<Repeats*> partners = partners_for(variants, later[key]);
    for (std::size_t index = 0; index < partners.size(); ++index) {
      const Repeats& old = variants.each[index];
      const std::string name = row_name(key, old, partners.size() > 1);
      if (partners[index] != nullptr && add_samples(all, name, old, *partners[index]))
        matched.emplace(old.run, partners[index]->run);
      else if (!old.run->failure && (partners[index] == nullptr || !partners[index]->run->failure))
        comparison.missing.push_back(name);
    }
  }
  for (const auto& [key, variants] : later)
    comparison.added +=
        static_cast<std::size_t>(std::ranges::count(variants.each, false, &Repeats::is_matched));
  for (const Samples& samples : all)
    comparison.changes.push_back(weigh(samples, all.size(), thresholds));
  std::set<Difference> differences;
  for (const auto& [old, recent] : matched) add_differences(differences, *old, *recent);
  comparison.differences.assign(differences.begin(), differences.end());
  return comparison;
}

}  // namespace perftest
