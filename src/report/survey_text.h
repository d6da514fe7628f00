#pragma once

#include <string>

#include "resources/survey.h"

namespace perftest {

// What `perftest info` prints.
[[nodiscard]] std::string survey_table(const Survey& survey);
[[nodiscard]] std::string survey_json(const Survey& survey);

}  // namespace perftest
