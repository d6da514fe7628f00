
#include "options/features/features.h"

namespace perftest {

namespace {

using namespace tools;

constexpr Tools none{[](Test) { return false; }, "the experimental verbs, which are gone"};

}  // namespace

// clang-format off
Feature obsolete_feature() {
  return {.title = "From perftest 5.6", .options = {
    {.name = "use_exp", .value = flag(&Options::experimental), .tools = verbs,
     .elsewhere = Elsewhere::accepted, .api = Api::verbs,
     .help = "Post with the ibv_wr_* calls, which replaced the experimental verbs"},
    {.name = "verb_type", .value = choice(&Options::verb_type, verb_type_names), .tools = verbs,
     .elsewhere = Elsewhere::noted, .api = Api::verbs,
     .help = "accl is the same as --use_exp"},
    {.name = "use_res_domain", .value = flag(&Queues::lockless),
     .api = Api::verbs, .level = Level::mock,
     .help = "The same as --no_lock"},
    {.name = "inline_recv", .value = integer({0, int_max}), .tools = none,
     .elsewhere = Elsewhere::noted},
  }};
}
// clang-format on

}  // namespace perftest
