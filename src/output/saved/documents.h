#pragma once

#include <optional>
#include <string_view>

#include "output/saved/archive.h"

namespace perftest {

// Adds the JSON result of a run, suite or cluster at the start of `text`, and returns its length.
// Other JSON is skipped. Returns nothing if the text ends inside the JSON.
[[nodiscard]] std::optional<std::size_t> read_document(std::string_view text,
                                                       const Reading& reading, Archive& archive);

}  // namespace perftest
