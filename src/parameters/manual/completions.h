#pragma once

#include "parameters/manual/pages.h"

namespace perftest {

[[nodiscard]] Blanks bash_blanks();
[[nodiscard]] Blanks zsh_blanks();

}  // namespace perftest
