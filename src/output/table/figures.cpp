#include "output/table/figures.h"

namespace perftest {

BandwidthFigures::BandwidthFigures(const Measurement& row, const Output& output)
    : peak(output.peak ? in_bandwidth_unit(row.bytes(row.peak_messages_per_second.value_or(0)),
                                           output.gigabits)
                       : 0),
      average(in_bandwidth_unit(row.bytes(row.messages_per_second.value_or(0)), output.gigabits)),
      mpps(row.messages_per_second.value_or(0) / 1e6),
      needs_more_digits(output.gigabits && average < 0.1) {}

double in_latency_unit(const Latency& latency, double gap, const Output& output) {
  return output.cycles ? latency.cycles(gap) : latency.nanoseconds(gap) / 1000;
}

std::string_view latency_unit(const Output& output) { return output.cycles ? "cycles" : "usec"; }

std::array<double, 7> latency_columns(const Latency& latency, const Output& output) {
  const Distribution& gaps = latency.samples;
  std::array columns{static_cast<double>(gaps.min()),
                     static_cast<double>(gaps.max()),
                     gaps.median(),
                     gaps.mean(),
                     gaps.deviation(),
                     gaps.at(p99),
                     gaps.at(p99_9)};
  for (double& column : columns) column = in_latency_unit(latency, column, output);
  return columns;
}

double one_figure(const Measurement& row, const Output& output) {
  if (row.latency) return in_latency_unit(*row.latency, row.latency->samples.mean(), output);
  const BandwidthFigures figures(row, output);
  return output.one_figure == Figure::message_rate ? figures.mpps : figures.average;
}

}  // namespace perftest
