#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "util/names.h"

namespace perftest {

enum class Outcome : std::uint8_t { pass, fail, not_run };
inline constexpr auto outcome_names = name_table<Outcome>(
    {{Outcome::pass, "Pass"}, {Outcome::fail, "Fail"}, {Outcome::not_run, "Notrun"}});

struct CaseResult {
  std::string name;
  std::string group;
  Outcome outcome = Outcome::fail;
  std::string reason;
  std::string figure;
  double seconds = 0;
  std::string document;  // This is the run's JSON result, on one line.
  std::vector<std::string> notes;
};

// Builds a case from a tool's --format json output. `kind` is empty if the tool exited with 0.
[[nodiscard]] CaseResult case_from(const std::string& tool, const std::string& output,
                                   const std::string& kind);

[[nodiscard]] std::string junit_xml(const std::string& name, std::span<const CaseResult> cases);
[[nodiscard]] std::string suite_document(const std::string& name, std::string_view status,
                                         std::chrono::system_clock::time_point started_at,
                                         std::span<const CaseResult> cases);

}  // namespace perftest
