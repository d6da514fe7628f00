
#include "options/features/features.h"

namespace perftest {

// clang-format off
Feature general_feature() {
  return {.title = "Other", .options = {
    {.name = "dry-run", .value = flag(&Options::dry_run),
     .help = "Check the options, print the plan as JSON and exit, without opening a device"},
    {.name = "help", .letter = 'h', .value = flag(&Options::help),
     .help = "Print this help"},
    {.name = "version", .letter = 'V', .value = flag(&Options::version),
     .help = "Print the version"},
  }};
}
// clang-format on

}  // namespace perftest
