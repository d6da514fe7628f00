#include "output/csv.h"
#include "output/document.h"
#include "output/perftest_json.h"
#include "output/table/details.h"
#include "output/table/table.h"
#include "result/fields.h"
#include "stats/histogram.h"
#include "unit/support.h"

namespace perftest {
namespace {

std::string table_opening(const Plan& plan, const Setup& setup) {
  std::string text;
  write_opening(plan, setup, [&](std::string_view more) { text += more; });
  return text;
}

Measurement with_figures(Measurement row, const char* tool) {
  add_figures(row, stream_of(tool));
  return row;
}

Measurement stream() {
  return with_figures({.size_bytes = 65536,
                       .messages = 10000,
                       .lost = 0,
                       .seconds = 1,
                       .messages_per_second = 10000,
                       .peak_messages_per_second = 16000},
                      "ib_write_bw");
}

// Halved, at two ticks a nanosecond: 1, 2, 3 and 10 microseconds.
Measurement ping_pong() {
  Latency latency{
      .kind = LatencyKind::half_round_trip, .rate = {2e9}, .kept = {8000, 40000, 4000, 12000}};
  Histogram gaps;
  for (const std::uint64_t gap : latency.kept) gaps.record(gap);
  latency.samples = gaps.distribution();
  return with_figures({.size_bytes = 2,
                       .messages = 5,
                       .lost = 0,
                       .messages_per_second = 125000,
                       .latency = latency},
                      "ib_send_lat");
}

std::string printed(const std::string& line, const Measurement& row) {
  std::string text;
  write_row(plan_of(line), row, [&](std::string_view part) { text += part; });
  return text;
}

TEST(Table, BandwidthIsInTheUnitAskedFor) {
  EXPECT_EQ(printed("ib_write_bw", stream()),
            " 65536      10000            1000.00            625.00 \t\t     0.010000\n");
  EXPECT_EQ(printed("ib_write_bw --report_gbits -N", stream()),
            " 65536      10000            0.00               5.24   \t\t     0.010000\n");
  EXPECT_EQ(printed("ib_write_bw --output bandwidth", stream()), "625.000000\n");
  EXPECT_EQ(printed("ib_write_bw --output message_rate", stream()), "0.010000\n");
}

TEST(Table, ASmallFigureInGigabitsGetsMoreDigits) {
  Measurement row = stream();
  row.size_bytes = 8;
  EXPECT_EQ(printed("ib_write_bw --report_gbits", row),
            " 8          10000           0.001024            0.000640            0.010000\n");
}

TEST(Table, LatencyColumnsAreInPerftestsOrder) {
  EXPECT_EQ(printed("ib_send_lat", ping_pong()),
            " 2       5          1.00           10.00        2.00     \t       4.00        "
            "\t3.54   \t\t10.00   \t\t10.00  \n");
  EXPECT_EQ(printed("ib_send_lat -D 1", ping_pong()),
            " 2             5            4.00           125000.00\n");
}

TEST(Table, ListsHoldEverySample) {
  EXPECT_EQ(printed("ib_send_lat -U -H --output latency", ping_pong()),
            "#, usec\n1, 2\n2, 10\n3, 1\n4, 3\n#, usec\n1, 1\n2, 2\n3, 3\n4, 10\n4.000000\n");
}

TEST(Table, CyclesAreHeadedAsCycles) {
  EXPECT_EQ(printed("ib_send_lat -C --output latency", ping_pong()), "8000.000000\n");
  const std::string opening = table_opening(plan_of("ib_send_lat -C"), {});
  EXPECT_THAT(opening, HasSubstr("t_min[cycles]"));
  EXPECT_THAT(opening, testing::Not(HasSubstr("usec")));
}

TEST(Table, HeadingsOfTimedAndGigabitRunsArePerftests) {
  EXPECT_THAT(
      table_opening(plan_of("ib_send_lat -D 4"), {}),
      testing::EndsWith("-\n #bytes        #iterations       t_avg[usec]    tps average\n"));
  EXPECT_THAT(
      table_opening(plan_of("ib_write_bw --report_gbits"), {}),
      testing::EndsWith(
          " #bytes     #iterations    BW peak[Gb/sec]    BW average[Gb/sec]   MsgRate[Mpps]\n"));
}

TEST(Details, HoldNothingThatAScraperTakesForTheTable) {
  const std::string text = details_text(
      {.plan = plan_of("ib_send_lat"), .setup = perftest::Setup{}, .rows = {ping_pong()}});
  EXPECT_THAT(text, HasSubstr("99.999%     10.000 usec"));
  EXPECT_THAT(text, testing::Not(testing::ContainsRegex("BW|-|[Ee]rror|[Ff]ail")));
}

TEST(PerftestJson, HasOneMemberToALineAndNoTrailingComma) {
  EXPECT_THAT(
      perftest_json(plan_of("ib_write_bw --output bandwidth"), {}, stream()),
      testing::EndsWith("\"Ethernet\"\n},\n\"results\": {\n\"bw_avg\": 625.000000\n}\n}\n"));
}

TEST(Document, SurvivesArgumentsThatAreNotText) {
  EXPECT_THAT(document_json({.arguments = {"\xff\""}, .plan = plan_of("ib_write_bw")}),
              HasSubstr("\"arguments\":[\"\xef\xbf\xbd\\\"\"]"));
}

TEST(Csv, HasARowForEachSizeAndLeavesTheUnknownEmpty) {
  EXPECT_THAT(
      document_csv({.plan = plan_of("ib_write_bw"),
                    .setup = perftest::Setup{.device_kind = "adapter"},
                    .rows = {stream()},
                    .status = Status::complete}),
      testing::EndsWith("max_ns\nib_write_bw,complete,adapter,RC,1,65536,10000,,0,false,1.0,"
                        "5242880000.0,8388608000.0,10000.0,one-way,,,,,,,,,,,\n"));
}

}  // namespace
}  // namespace perftest
