#pragma once

#include "options/manual/pages.h"

namespace perftest {

[[nodiscard]] Blanks bash_blanks();
[[nodiscard]] Blanks zsh_blanks();

}  // namespace perftest
