#pragma once

#include <string>
#include <vector>

#include "result/saved_run.h"

namespace perftest {

struct Axis {
  enum class Scale : std::uint8_t { linear, decades, doublings };

  std::string name;
  std::string (*show)(double) = nullptr;  // It formats a value with its unit.
  Scale scale = Scale::linear;
};

struct Curve {
  std::string name;
  std::vector<Point> points;
  bool is_joined = true;
};

struct Plot {
  std::string title;
  std::string note;
  Axis x;
  Axis y;
  std::vector<Curve> curves;
  // These are reference lines, such as the line rate.
  std::vector<std::pair<std::string, double>> levels;
};

// Draws SVG figures, each with a table. One-point curves become bars, and curves beyond the number
// of colours go into another figure. The result is empty if there are no curves.
[[nodiscard]] std::string plot_html(Plot plot);

}  // namespace perftest
