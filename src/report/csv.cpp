#include "report/csv.h"

#include <utility>
#include <vector>

#include "report/figures.h"
#include "report/json.h"
#include "util/text.h"

namespace perftest {

// No cell holds anything that a user typed, so none needs quoting.
std::string document_csv(const RunResult& record) {
  const Workload& workload = record.plan.workload;
  const Json run{{"tool", workload.test.tool()},
                 {"status", name_in(status_names, record.status)},
                 {"device_kind", record.setup ? record.setup->device_kind : ""},
                 {"transport", name_in(transport_names, workload.transport)},
                 {"qps", workload.qps}};
  std::vector<std::string> columns{"tool",
                                   "status",
                                   "device_kind",
                                   "transport",
                                   "qps",
                                   "size_bytes",
                                   "messages",
                                   "samples",
                                   "lost",
                                   "partial",
                                   "seconds",
                                   "bits_per_second",
                                   "peak_bits_per_second",
                                   "messages_per_second",
                                   "direction",
                                   "latency_kind",
                                   "min_ns",
                                   "mean_ns",
                                   "stdev_ns"};
  for (const NamedQuantile& named : reported_quantiles)
    columns.push_back(std::string(named.key) + "_ns");
  columns.emplace_back("max_ns");
  if (record.plan.raw)
    columns.insert(columns.end(),
                   {"source_port", "destination_port", "reordered", "duplicated", "health"});

  if (!workload.loads.empty()) columns.emplace_back("offered_rate");
  std::string text = join(columns, ",") + '\n';
  const auto add_line = [&](Json cells) {
    cells.update(run);
    const Json times = cells["latency_ns"];
    for (const auto& [name, time] : times.items()) cells[name + "_ns"] = time;
    for (const std::string& column : columns) {
      const Json& cell = cells[column];
      if (!cell.is_null()) text += cell.is_string() ? cell.get<std::string>() : cell.dump();
      text += &column == &columns.back() ? '\n' : ',';
    }
  };
  for (const Measurement& row : record.rows) {
    const Json whole = describe(row, record.plan);
    add_line(whole);
    for (const FlowResult& flow : row.flows) {
      Json cells = describe(flow, row, record.plan);
      for (const char* shared : {"size_bytes", "partial", "latency_kind"})
        cells[shared] = whole.at(shared);
      add_line(std::move(cells));
    }
  }
  return text;
}

}  // namespace perftest
