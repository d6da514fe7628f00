#include "output/csv.h"

#include <utility>
#include <vector>

#include "output/json.h"
#include "result/field_parts.h"
#include "result/fields.h"
#include "util/text.h"

namespace perftest {
namespace {

std::vector<std::string> csv_columns(const Json& run, const StreamPlan& plan) {
  std::vector<std::string> columns;
  for (const auto& [key, value] : run.items()) columns.push_back(key);
  for (const Field& field : fields())
    if (field.csv == Csv::column) columns.emplace_back(field.key);
  columns.insert(columns.end(), {"min_ns", "mean_ns", "stdev_ns"});
  for (const NamedQuantile& named : reported_quantiles)
    columns.push_back(std::string(named.key) + "_ns");
  columns.emplace_back("max_ns");
  if (plan.raw)
    columns.insert(columns.end(),
                   {"source_port", "destination_port", "reordered", "duplicated", "health"});
  if (!plan.workload.loads.empty()) columns.emplace_back("offered_rate");
  if (plan.raw)
    columns.insert(columns.end(), {"lost_to_server", "lost_to_client", "rx_queue", "rx_cpu",
                                   "rx_qp", "jitter_ns"});
  if (plan.workload.searches()) columns.insert(columns.end(), {"loss_goal", "limit"});
  return columns;
}

}  // namespace

// No cell holds text from the user, so none needs quoting.
std::string document_csv(const RunResult& record) {
  const Workload& workload = record.plan.measured().workload;
  const Json run{{"tool", workload.test.tool()},
                 {"status", name_in(status_names, record.status)},
                 {"device_kind", record.setup ? record.setup->device_kind : ""},
                 {"transport", name_in(transport_names, workload.transport)},
                 {"qps", workload.qps}};
  const std::vector<std::string> columns = csv_columns(run, record.plan.measured());
  std::string text = join(columns, ",") + '\n';
  const auto add_line = [&](Json cells) {
    cells.update(run);
    const Json times = cells["latency_ns"];
    for (const auto& [name, time] : times.items()) cells[name + "_ns"] = time;
    for (const std::string direction : {"to_server", "to_client"})
      cells["lost_" + direction] = Json(cells[direction]["lost"]);
    for (const char* key : {"loss_goal", "limit"}) cells[key] = Json(cells["search"][key]);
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
      Json cells = describe(flow, row);
      for (const char* shared : {"size_bytes", "partial", "latency_kind"})
        cells[shared] = whole.at(shared);
      cells["search"]["loss_goal"] = json_of(row.loss_goal());
      add_line(std::move(cells));
    }
  }
  return text;
}

}  // namespace perftest
