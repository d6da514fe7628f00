#pragma once

#include <string>

#include "host/conditions.h"
#include "util/json.h"

namespace perftest {

// It is indented, so that people can read it too.
[[nodiscard]] std::string json_text(const Json& json);
[[nodiscard]] Json describe(const Conditions& conditions);

}  // namespace perftest
