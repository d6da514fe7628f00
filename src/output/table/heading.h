#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "result/run_result.h"

namespace perftest {

// One of perftest's settings, as its table and its JSON each spell it.
struct HeadingLine {
  std::string_view label;  // It includes its padding, and is empty if the table omits it.
  std::string_view key;    // It is empty if the JSON omits the setting.
  std::string value;
  bool is_number = false;
  std::string_view ending = "\n";  // This follows the value in the table.
};

// Such as "RDMA_Write Bidirectional BW Test".
[[nodiscard]] std::string title_of(const Plan& plan);
[[nodiscard]] std::vector<HeadingLine> heading_lines(const Plan& plan, const Setup& setup);

// raw_ethernet_bw gains a column when -S is given.
[[nodiscard]] inline bool shows_service_level(const Plan& plan) {
  return plan.measured().raw && plan.measured().raw->has_service_level &&
         !plan.measured().workload.test.is_latency();
}

}  // namespace perftest
