#include "output/html/heat_map.h"

#include <fmt/format.h>

#include <algorithm>

#include "output/cluster_text.h"
#include "output/html/markup.h"

namespace perftest {
namespace {

struct Shade {
  double least_share;  // This is a fraction of the median.
  const char* colour;
  const char* name;
};

// The shades get steadily darker, so that the map is readable in greyscale too.
constexpr auto shades = std::to_array<Shade>({{0.85, "#d6e6f2", "85% of the median or more"},
                                              {0.7, "#f5c46b", "70 to 85%"},
                                              {0.5, "#e8833a", "50 to 70%"},
                                              {1e-12, "#a83200", "under 50%"},
                                              {0, "#000000", "failed"}});

class HeatMap {
 public:
  explicit HeatMap(const ClusterResult& record)
      : record_(&record),
        block_((record.members.size() + most_cells - 1) / most_cells),
        cells_((record.members.size() + block_ - 1) / block_),
        medians_(cluster_medians(record.members, record.pairs, record.is_latency)) {
    for (const PairResult& result : record.pairs)
      if (!result.is_retest) pairs_.push_back(&result);
    std::ranges::stable_sort(pairs_, {},
                             [&](const PairResult* result) { return share_of(*result); });
  }

  [[nodiscard]] std::string html() const {
    std::string legend;
    for (const Shade& shade : shades)
      legend += fmt::format(
          "<li><svg class=key viewBox=\"0 0 30 12\"><rect width=30 height=12 fill={} /></svg>{}",
          shade.colour, shade.name);
    return fmt::format(
        "<section><h2>Cluster</h2><p>{}, {} of {} ranks. {}A blank was not tested in that "
        "direction. Pairs within a host have their own "
        "median.</p>\n"
        "<figure><svg viewBox=\"0 0 900 {}\" role=img aria-label=\"Heat map\">{}</svg><ul "
        "class=legend>{}</ul>{}</figure></section>\n",
        escaped(record_->command), escaped(record_->pattern), record_->members.size(),
        block_ > 1
            ? fmt::format("A square is the worst pair of {0} clients and {0} servers. ", block_)
            : "",
        margin + (pitch() * static_cast<double>(cells_)) + 10, squares() + labels(), legend,
        folded("The worst pairs", table()));
  }

 private:
  static constexpr std::size_t most_cells = 128;
  static constexpr double margin = 60;

  [[nodiscard]] double pitch() const { return std::min(48.0, 800.0 / static_cast<double>(cells_)); }
  [[nodiscard]] double place_of(std::size_t cell) const {
    return margin + (pitch() * static_cast<double>(cell));
  }

  [[nodiscard]] double share_of(const PairResult& result) const {
    if (!result.failure.empty() || !result.figure || *result.figure <= 0) return 0;
    const double median = medians_.at(is_local(record_->members, result.pair) ? 1 : 0).value_or(0);
    return record_->is_latency ? median / *result.figure : *result.figure / median;
  }

  [[nodiscard]] std::string outcome_of(const PairResult& result) const {
    if (!result.failure.empty() || !result.figure) return result.failure;
    return figure_text(*record_, *result.figure);
  }

  [[nodiscard]] std::string squares() const {
    std::vector<bool> is_drawn(cells_ * cells_);
    std::string svg;
    for (const PairResult* result : pairs_) {
      const std::size_t row = result->pair.client / block_;
      const std::size_t column = result->pair.server / block_;
      if (is_drawn[(row * cells_) + column]) continue;
      is_drawn[(row * cells_) + column] = true;
      const auto* shade = std::ranges::find_if(
          shades.begin(), shades.end() - 1,
          [&](const Shade& each) { return share_of(*result) >= each.least_share; });
      svg += fmt::format(
          "<rect x={0:.2f} y={1:.2f} width={2:.2f} height={2:.2f} fill={3}><title>{4} to "
          "{5}\n{6}</title></rect>",
          place_of(column), place_of(row), pitch() - (cells_ > 40 ? 0 : 1), shade->colour,
          escaped(name_of_rank(*record_, result->pair.client)),
          escaped(name_of_rank(*record_, result->pair.server)), escaped(outcome_of(*result)));
    }
    return "<g shape-rendering=crispEdges>" + svg + "</g>";
  }

  [[nodiscard]] std::string labels() const {
    std::string svg = fmt::format(
        "<text x={0} y=24>Server's rank</text><text transform=\"rotate(-90)\" x=-{0} y=14 "
        "text-anchor=end>Client's rank</text>",
        margin);
    for (std::size_t cell = 0; cell < cells_; cell += (cells_ + 15) / 16)
      svg += fmt::format(
          "<text x={0:.0f} y=52 text-anchor=middle>{2}</text><text x=54 y={1:.0f} "
          "text-anchor=end>{2}</text>",
          place_of(cell) + (pitch() / 2), place_of(cell) + (pitch() / 2) + 4, cell * block_);
    return svg;
  }

  [[nodiscard]] std::string table() const {
    constexpr std::size_t most_rows = 200;
    std::vector<Cells> rows{{"Client", "Server", "Round", "Result"}};
    for (const PairResult* result : std::span(pairs_).first(std::min(pairs_.size(), most_rows)))
      rows.push_back({name_of_rank(*record_, result->pair.client),
                      name_of_rank(*record_, result->pair.server), std::to_string(result->round),
                      outcome_of(*result)});
    return html_table(rows);
  }

  const ClusterResult* record_;
  std::size_t block_;  // A square covers this many ranks along each side.
  std::size_t cells_;
  ClusterMedians medians_;
  std::vector<const PairResult*> pairs_;  // The worst pair comes first.
};

}  // namespace

std::string heat_map_html(const ClusterResult& record) {
  return record.pairs.empty() ? "" : HeatMap(record).html();
}

}  // namespace perftest
