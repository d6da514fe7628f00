#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "result/run_result.h"

// perftest 6.29's stdout. Scripts depend on every blank and tab of it.
namespace perftest {

using Sink = std::function<void(std::string_view)>;

[[nodiscard]] std::string waiting_box();
// The title, the settings, the addresses or the frames, and the columns' heading.
void write_opening(const Plan& plan, const Setup& setup, const Sink& sink);

// What --report-both adds, and the last rule.
[[nodiscard]] std::string table_closing(const Plan& plan, std::span<const Measurement> rows);

// What raw_ethernet_fs_rate says where its figures are not an adapter's.
[[nodiscard]] std::optional<std::string> software_table_notice(const Plan& plan);

// With its lists of samples, which may be long. A row with no latency sample prints nothing.
void write_row(const Plan& plan, const Measurement& row, const Sink& sink);

}  // namespace perftest
