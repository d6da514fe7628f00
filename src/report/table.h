#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "report/record.h"

// perftest 6.29's stdout. Scripts depend on every blank and tab of it.
namespace perftest {

using Sink = std::function<void(std::string_view)>;

[[nodiscard]] std::string table_rule();
[[nodiscard]] std::string waiting_box();
// The title, the settings, the addresses and the columns' heading.
[[nodiscard]] std::string table_opening(const Plan& plan, const Setup& setup);
// The server of a read or atomic latency test has no figures.
[[nodiscard]] bool has_rows(const Plan& plan);
// With its lists of samples, which may be long. A row with no latency sample prints nothing.
void write_row(const Plan& plan, const Row& row, const Sink& sink);

}  // namespace perftest
