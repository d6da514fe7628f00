#include "output/html/plot.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "output/html/markup.h"

namespace perftest {
namespace {

// This is the Okabe-Ito palette, which suits colour-blind readers. Dashes also tell curves apart.
constexpr std::array colours{"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                             "#e69f00", "#56b4e9", "#000000", "#999999"};
constexpr std::array dashes{"none", "8 3", "2 3", "10 3 2 3"};
constexpr double plot_width = 900;
constexpr double left_edge = 100;
constexpr double right_edge = 860;
constexpr double top_edge = 14;
constexpr double bottom_edge = 300;

// Maps an axis's values to positions on the page.
class Ruler {
 public:
  Ruler(const Axis& axis, std::span<const double> values, bool starts_at_zero, Point ends)
      : is_logarithmic_(axis.scale != Axis::Scale::linear), ends_(ends) {
    auto [low, high] = std::ranges::minmax(values);
    if (is_logarithmic_)
      mark_powers(axis.scale == Axis::Scale::decades ? 10 : 2, low, high);
    else
      mark_evenly(starts_at_zero ? 0 : low, high);
  }

  [[nodiscard]] const std::vector<double>& ticks() const { return ticks_; }
  [[nodiscard]] double place(double value) const {
    const double low = stretched(ticks_.front());
    return ends_.x +
           ((ends_.y - ends_.x) * (stretched(value) - low) / (stretched(ticks_.back()) - low));
  }

 private:
  static constexpr double most_ticks = 8;

  [[nodiscard]] double stretched(double value) const {
    return is_logarithmic_ ? std::log(value) : value;
  }

  void mark_powers(double base, double low, double high) {
    const double first = std::floor((std::log(low) / std::log(base)) + 1e-9);
    const double span = std::max(std::ceil((std::log(high) / std::log(base)) - 1e-9) - first, 1.0);
    const double step = std::ceil(span / 11);
    for (int index = 0; (index - 1) * step < span; ++index) {
      ticks_.push_back(std::pow(base, first + (index * step)));
      if (base == 10 && span <= 2 && index < span)
        ticks_.insert(ticks_.end(), {2 * ticks_.back(), 5 * ticks_.back()});
    }
    while (ticks_.size() > 2 && ticks_[1] <= low) ticks_.erase(ticks_.begin());
    while (ticks_.size() > 2 && ticks_[ticks_.size() - 2] >= high) ticks_.pop_back();
  }

  void mark_evenly(double low, double high) {
    const double span = high - low > high * 1e-9 ? high - low : std::max(high, 1.0);
    double step = std::pow(10, std::floor(std::log10(span / most_ticks)));
    for (const double factor : {2.0, 2.5, 2.0})
      if (span / step > most_ticks) step *= factor;
    const double first = std::floor(low / step);
    while (ticks_.size() < 2 || ticks_.back() < high)
      ticks_.push_back((first + static_cast<double>(ticks_.size())) * step);
  }

  bool is_logarithmic_;
  Point ends_;
  std::vector<double> ticks_;
};

std::string label_at(double x, double y, const char* anchor, std::string_view text) {
  return fmt::format("<text x={:.0f} y={:.0f} text-anchor={}>{}</text>", x, y, anchor,
                     escaped(text));
}

std::string line_between(Point from, Point to, const char* kind) {
  return fmt::format("<path class={} d=\"M{:.1f} {:.1f}L{:.1f} {:.1f}\"/>", kind, from.x, from.y,
                     to.x, to.y);
}

std::string hover_text(const Plot& plot, const Curve& curve, Point point) {
  return fmt::format("<title>{}\n{}: {}</title>", escaped(curve.name), plot.x.show(point.x),
                     plot.y.show(point.y));
}

std::string svg_of(const Plot& plot, double height, const std::string& content) {
  return fmt::format("<svg viewBox=\"0 0 {} {}\" role=img aria-label=\"{}\">{}</svg>\n", plot_width,
                     height, escaped(plot.title), content);
}

std::vector<double> coordinates(std::span<const Curve> curves, double Point::* member) {
  std::vector<double> values;
  for (const Curve& curve : curves)
    for (const Point& point : curve.points) values.push_back(point.*member);
  return values;
}

std::vector<double> heights(const Plot& plot, std::span<const Curve> curves) {
  std::vector<double> values = coordinates(curves, &Point::y);
  for (const auto& [name, level] : plot.levels) values.push_back(level);
  return values;
}

std::string curve_svg(const Plot& plot, const Curve& curve, std::size_t index, const Ruler& across,
                      const Ruler& up) {
  std::string path;
  std::string dots;
  for (const Point& point : curve.points) {
    const double x = across.place(point.x);
    const double y = up.place(point.y);
    path += fmt::format("{}{:.1f} {:.1f}", path.empty() ? 'M' : 'L', x, y);
    dots += fmt::format("<circle cx={:.1f} cy={:.1f} r={}>{}</circle>", x, y,
                        curve.points.size() > 40 ? 1.5 : 3, hover_text(plot, curve, point));
  }
  return fmt::format("<g color={}><path class=curve stroke-dasharray=\"{}\" d=\"{}\"/>{}</g>\n",
                     colours.at(index), dashes.at(index % dashes.size()),
                     curve.is_joined ? path : "", dots);
}

std::string lines_html(const Plot& plot, std::span<const Curve> curves) {
  const Ruler across(plot.x, coordinates(curves, &Point::x), false, {left_edge, right_edge});
  const Ruler up(plot.y, heights(plot, curves), true, {bottom_edge, top_edge});
  std::string svg;
  for (const double tick : across.ticks()) {
    const double x = across.place(tick);
    svg += line_between({x, top_edge}, {x, bottom_edge}, "grid") +
           label_at(x, bottom_edge + 18, "middle", plot.x.show(tick));
  }
  for (const double tick : up.ticks()) {
    const double y = up.place(tick);
    svg += line_between({left_edge, y}, {right_edge, y}, "grid") +
           label_at(left_edge - 8, y + 4, "end", plot.y.show(tick));
  }
  svg += label_at((left_edge + right_edge) / 2, bottom_edge + 40, "middle", plot.x.name);
  svg += "<g transform=\"rotate(-90)\">" +
         label_at(-(top_edge + bottom_edge) / 2, 12, "middle", plot.y.name) + "</g>";
  for (const auto& [name, level] : plot.levels)
    svg += line_between({left_edge, up.place(level)}, {right_edge, up.place(level)}, "level") +
           label_at(left_edge + 6, up.place(level) + 14, "start", name + ", " + plot.y.show(level));
  std::string legend;
  for (std::size_t index = 0; index < curves.size(); ++index) {
    svg += curve_svg(plot, curves[index], index, across, up);
    legend += fmt::format(
        "<li><svg class=key viewBox=\"0 0 30 8\" color={}><path class=curve "
        "stroke-dasharray=\"{}\" d=\"M0 4h30\"/></svg>{}",
        colours.at(index), dashes.at(index % dashes.size()), escaped(curves[index].name));
  }
  return svg_of(plot, bottom_edge + 48, svg) + "<ul class=legend>" + legend + "</ul>";
}

std::string bars_html(const Plot& plot, std::span<const Curve> curves) {
  constexpr double pitch = 36;
  const double foot = pitch * static_cast<double>(curves.size());
  const Ruler across({}, heights(plot, curves), true, {30, right_edge - 50});
  std::string svg;
  for (const double tick : across.ticks())
    svg += line_between({across.place(tick), foot}, {across.place(tick), foot + 6}, "level") +
           label_at(across.place(tick), foot + 20, "middle", plot.y.show(tick));
  for (const auto& [name, level] : plot.levels)
    svg += line_between({across.place(level), 0}, {across.place(level), foot}, "level") +
           label_at(across.place(level) - 6, 12, "end", name);
  double y = 0;
  for (const Curve& curve : curves) {
    const Point point = curve.points.front();
    svg += label_at(across.place(0), y + 12, "start", curve.name + ", " + plot.x.show(point.x));
    svg += fmt::format("<rect x={} y={} width={:.1f} height=14 fill={}>{}</rect>", across.place(0),
                       y + 17, across.place(point.y) - across.place(0), colours.front(),
                       hover_text(plot, curve, point));
    svg += label_at(across.place(point.y) + 6, y + 28, "start", plot.y.show(point.y));
    y += pitch;
  }
  return svg_of(plot, foot + 28, svg);
}

std::string figure_html(const Plot& plot, std::span<const Curve> curves, bool has_bars) {
  std::vector<Cells> table{{"Run", plot.x.name, plot.y.name}};
  for (const Curve& curve : curves)
    for (const Point& point : curve.points)
      table.push_back({&point == curve.points.data() ? curve.name : "", plot.x.show(point.x),
                       plot.y.show(point.y)});
  return "<figure>" + (has_bars ? bars_html(plot, curves) : lines_html(plot, curves)) +
         folded("The values", html_table(table)) + "</figure>\n";
}

}  // namespace

std::string plot_html(Plot plot) {
  const auto fits = [](const Axis& axis, double value) {
    return value < 1e30 &&
           (axis.scale == Axis::Scale::linear ? value == 0 || value > 1e-30 : value > 1e-30);
  };
  for (Curve& curve : plot.curves)
    std::erase_if(curve.points,
                  [&](Point point) { return !fits(plot.x, point.x) || !fits(plot.y, point.y); });
  std::erase_if(plot.curves, [](const Curve& curve) { return curve.points.empty(); });
  std::erase_if(plot.levels, [&](const auto& level) { return !fits(plot.y, level.second); });
  if (plot.curves.empty()) return {};
  std::vector<Curve> lines;
  std::vector<Curve> bars;
  for (Curve& curve : plot.curves)
    (curve.points.size() > 1 || !curve.is_joined ? lines : bars).push_back(std::move(curve));
  std::string html =
      fmt::format("<section><h2>{}</h2><p>{}</p>\n", escaped(plot.title), escaped(plot.note));
  for (std::span<const Curve> left = lines; !left.empty();) {
    const std::size_t count = std::min(left.size(), colours.size());
    html += figure_html(plot, left.first(count), false);
    left = left.subspan(count);
  }
  if (!bars.empty()) html += figure_html(plot, bars, true);
  return html + "</section>\n";
}

}  // namespace perftest
