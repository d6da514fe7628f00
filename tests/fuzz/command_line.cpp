// The input is a command line, with blanks between its words.
#include "options/command_line.h"

#include "commands/serve/service_plan.h"
#include "options/make_plan.h"
#include "output/document.h"
#include "util/text.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace perftest;
  const auto words = split({data, size}, ' ');
  const std::vector arguments(words.begin() + 1, words.end());
  try {
    if (const auto test = test_named(words.front())) {
      const Options options = parse_command_line(*test, arguments);
      static_cast<void>(plan_json(make_plan(options, options.side(), {}, std::nullopt)));
    } else {
      static_cast<void>(plan_service(parse_subcommand(subcommand_named(words.front()), arguments)));
    }
  } catch (const Error&) {
    return 0;  // anything else is a fault
  }
  return 0;
}
