#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "result/run_result.h"

// This file reproduces the stdout of upstream perftest 6.29. Scripts depend on every blank and tab.
namespace perftest {

using Sink = std::function<void(std::string_view)>;

[[nodiscard]] std::string waiting_box();
// The title, the settings, the addresses or the frames, and the columns' heading.
void write_opening(const Plan& plan, const Setup& setup, const Sink& sink);

// What --report-both adds, and the last rule.
[[nodiscard]] std::string table_closing(const Plan& plan, std::span<const Measurement> rows);

// Returns raw_ethernet_fs_rate's warning that it timed software rules, not an adapter's.
[[nodiscard]] std::optional<std::string> software_table_notice(const Plan& plan);

// Writes a row and its sample lists, which may be long. A latency row with no sample prints
// nothing.
void write_row(const Plan& plan, const Measurement& row, const Sink& sink);

}  // namespace perftest
