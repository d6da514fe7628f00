#include "result/fields.h"

#include <map>
#include <set>

#include "unit/support.h"

namespace perftest {
namespace {

TEST(Fields, EachHasItsOwnKey) {
  std::set<std::string_view> keys;
  for (const Field& field : fields()) EXPECT_TRUE(keys.insert(field.key).second) << field.key;
}

TEST(Fields, AKeyThatNamesAUnitHasThatUnit) {
  const std::map<std::string_view, std::string_view> unit_by_ending{
      {"_ns", "ns"},
      {"seconds", "s"},
      {"_bytes", "bytes"},
      {"_percent", "%"},
      {"_share", "share"},
      {"bits_per_second", "bit/s"},
      {"messages", "messages"},
      {"messages_per_second", "messages/s"}};
  for (const Field& field : fields())
    for (const auto& [ending, unit] : unit_by_ending)
      EXPECT_TRUE(!field.key.ends_with(ending) || field.unit == unit) << field.key;
}

TEST(Fields, WhatIsWrittenIsReadBack) {
  const Plan plan = plan_of("ib_send_bw -c UD");
  Measurement row{.size_bytes = 1000,
                  .messages = 90,
                  .lost = 10,
                  .seconds = 2,
                  .messages_per_second = 45,
                  .partial = true,
                  .strays = Strays{.foreign = 3, .unsent = 4},
                  .cpu_percent = 12.5,
                  .offered_messages = 100,
                  .repeat = 2,
                  .series = {40, 50},
                  .qp_messages = {30, 60},
                  .stopped_at = 1.5,
                  .dropped_by_receiver = 7,
                  .is_confirmed = false,
                  .is_overload_test = true,
                  .limit_per_second = 50};
  row.threads = {{.size_bytes = 1000, .messages = 30}, {.size_bytes = 1000, .messages = 60}};
  add_figures(row, plan.measured());
  EXPECT_EQ(row.bits_per_second, 360'000);
  EXPECT_EQ(row.lost_share, 0.1);

  const Json written = describe(row, plan);
  EXPECT_EQ(describe(read_measurement(nlohmann::json::parse(written.dump())), plan), written);
}

}  // namespace
}  // namespace perftest
