#pragma once

#include <optional>
#include <string_view>

#include "output/saved/archive.h"

namespace perftest {

// Adds the run's, suite's or cluster's document that the text starts with, and gives its length.
// Other JSON is passed over. It gives nothing if the text ends within the document.
[[nodiscard]] std::optional<std::size_t> read_document(std::string_view text,
                                                       const Reading& reading, Archive& archive);

}  // namespace perftest
