#pragma once

#include <string>
#include <vector>

#include "result/saved_run.h"

namespace perftest {

struct Axis {
  enum class Scale : std::uint8_t { linear, decades, doublings };

  std::string name;
  std::string (*show)(double) = nullptr;  // with its unit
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
  std::vector<std::pair<std::string, double>> levels;  // such as the line rate
};

// Figures in SVG, each with its table. Curves of one point are bars, and more curves than there are
// colours go on to another figure. Nothing if there are none.
[[nodiscard]] std::string plot_html(Plot plot);

}  // namespace perftest
