#pragma once

#include <span>
#include <string_view>

#include "result/measurement.h"
#include "util/json.h"
#include "workload/plan.h"

namespace perftest {

// Whether a field is a column of --format csv.
enum class Csv : std::uint8_t { left_out, column };

// One member of a row in a result. JSON, CSV, the merging of threads and the reader of saved
// results all go by this.
struct Field {
  std::string_view key;
  std::string_view unit;  // This is empty for a flag, a name or an object.
  Csv csv = Csv::left_out;
  Json (*write)(const Measurement&, const Plan&) = nullptr;
  void (*read)(const nlohmann::json&, Measurement&) = nullptr;  // It is never given null.
  // Adds one more thread's value to the sum. It is null where the value is worked out afresh.
  void (*merge)(Measurement& sum, const Measurement& thread) = nullptr;
  bool is_of_threads = true;  // Each thread's own row has it too.
};

// The fields are in the order of the JSON.
[[nodiscard]] std::span<const Field> fields();

// Fills in the members that follow from the others, in the row and in its threads and flows.
void add_figures(Measurement& row, const StreamPlan& plan);

// A row, without its flows.
[[nodiscard]] Json describe(const Measurement& row, const Plan& plan);
// A member that is absent or null keeps its default. One of the wrong type throws.
[[nodiscard]] Measurement read_measurement(const nlohmann::json& json);

}  // namespace perftest
