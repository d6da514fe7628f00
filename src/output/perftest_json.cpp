#include "output/perftest_json.h"

#include <fmt/format.h>

#include <algorithm>

#include "output/document.h"
#include "output/table/figures.h"
#include "output/table/heading.h"
#include "util/text.h"

namespace perftest {
namespace {

using Members = std::vector<std::string>;

std::string member(std::string_view key, const std::string& value) {
  return fmt::format("\"{}\": {}", key, value);
}

std::string figure(std::string_view key, double value, int digits = 2) {
  return member(key, fmt::format("{:.{}f}", value, digits));
}

Members test_info(const Plan& plan, const Setup& setup) {
  std::string title = title_of(plan);
  std::ranges::replace(title, ' ', '_');
  Members members{member("test", json_string(title))};
  for (const HeadingLine& setting : heading_lines(plan, setup))
    if (!setting.key.empty())
      members.push_back(
          member(setting.key, setting.is_number ? setting.value : json_string(setting.value)));
  return members;
}

Members results(const Plan& plan, const Measurement& row) {
  const Output& output = plan.output;
  const bool timed = plan.measured().workload.timing.has_value();
  if (output.one_figure) {
    const auto keys = name_table<Figure>({{Figure::bandwidth, "bw_avg"},
                                          {Figure::message_rate, "msgRate_avg"},
                                          {Figure::latency, timed ? "t_avg" : "avg_lat"}});
    return {figure(name_in(keys, *output.one_figure), one_figure(row, output), 6)};
  }

  Members members{member("MsgSize", std::to_string(row.size_bytes)),
                  member("n_iterations", std::to_string(row.messages))};
  if (shows_service_level(plan))
    members.insert(members.begin() + 1,
                   member("sl", std::to_string(plan.measured().path.service_level)));
  if (!row.latency) {
    const BandwidthFigures figures(row, output);
    const int digits = figures.needs_more_digits ? 6 : 2;
    members.push_back(figure("BW_peak", figures.peak, digits));
    members.push_back(figure("BW_average", figures.average, digits));
    members.push_back(figure("MsgRate", figures.mpps, 6));
  } else if (timed) {
    members.push_back(figure("t_avg", one_figure(row, output)));
    members.push_back(figure("tps_average", row.messages_per_second.value_or(0)));
  } else {
    constexpr std::array keys{"t_min",   "t_max",         "t_typical",      "t_avg",
                              "t_stdev", "percentile_99", "percentile_99.9"};
    const auto columns = latency_columns(*row.latency, output);
    for (std::size_t index = 0; index < keys.size(); ++index)
      members.push_back(figure(keys.at(index), columns.at(index)));
  }
  if (output.cpu_use) members.push_back(figure("CPU_util", row.cpu_percent.value_or(0)));
  return members;
}

}  // namespace

std::string perftest_json(const Plan& plan, const Setup& setup, const Measurement& row) {
  return fmt::format("{{\n\"test_info\": {{\n{}\n}},\n\"results\": {{\n{}\n}}\n}}\n",
                     join(test_info(plan, setup), ",\n"), join(results(plan, row), ",\n"));
}

std::string perftest_json_without_figures(const std::optional<std::string>& error) {
  return fmt::format("{{\n{}\n}}\n", member("error", error ? json_string(*error) : "null"));
}

}  // namespace perftest
