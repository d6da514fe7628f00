#include <random>

#include "commands/compare/comparison_text.h"
#include "commands/compare/regressions.h"
#include "commands/suite/suite_plan.h"
#include "output/html/markup.h"
#include "output/saved/archive.h"
#include "unit/support.h"

namespace perftest {
namespace {

class Sweeps {
 public:
  // Of 23 sizes, of which the last has lost that share.
  std::vector<SavedRun> next(double noise, int repeats, double loss = 0) {
    SavedRun run{.tool = "ib_write_bw"};
    for (std::uint32_t size = 1; size <= 23; ++size)
      for (int each = 0; each < repeats; ++each)
        run.rows.push_back({.size_bytes = size,
                            .bits_per_second = 1e9 * (size == 23 ? 1 - loss : 1) *
                                               (1 + (noise * normal_(random_)))});
    return {run};
  }

  double share_failing(double noise, int old_repeats, int new_repeats, double loss) {
    constexpr int tries = 400;
    int failed = 0;
    for (int each = 0; each < tries; ++each)
      if (!compare_runs(next(noise, old_repeats), next(noise, new_repeats, loss), {}).is_good())
        ++failed;
    return static_cast<double>(failed) / tries;
  }

 private:
  std::mt19937_64 random_{9};  // NOLINT(bugprone-random-generator-seed)
  std::normal_distribution<double> normal_;
};

TEST(Compare, SeldomRaisesAFalseAlarm) {
  Sweeps sweeps;
  EXPECT_LT(sweeps.share_failing(0.02, 3, 3, 0), 0.05);
  EXPECT_LT(sweeps.share_failing(0.02, 5, 5, 0), 0.01);
}

TEST(Compare, FindsAFallOfAFifthWithAnyNumberOfRepeats) {
  Sweeps sweeps;
  for (const int repeats : {1, 2, 3, 5})
    EXPECT_GE(sweeps.share_failing(0.02, repeats, repeats, 0.2), 0.99) << repeats;
  EXPECT_GT(sweeps.share_failing(0.02, 5, 5, 0.1), 0.95);
}

TEST(Compare, TakesNoZeroOrMissingFigureForAnImprovement) {
  const auto passes = [](const Measurement& before, const Measurement& after, bool is_log = false) {
    return compare_runs(std::vector{SavedRun{.rows = {before}}},
                        std::vector{SavedRun{.is_from_perftest = is_log, .rows = {after}}}, {})
        .is_good();
  };
  const Measurement good{.latency_ns = {.mean = 1100, .p50 = 1000, .p99 = 2000}};
  EXPECT_TRUE(passes(good, good));
  EXPECT_FALSE(passes(good, {.latency_ns = {.mean = 0, .p50 = 0, .p99 = 0}}));
  EXPECT_FALSE(passes(good, {.latency_ns = {.mean = 1100, .p50 = 1000}}));
  EXPECT_TRUE(passes(good, {.latency_ns = {.mean = 1100}}, true));
  EXPECT_FALSE(passes(good, {.latency_ns = {.mean = 1100, .p50 = 0}}, true));
  EXPECT_FALSE(passes(good, {.latency_ns = {.mean = 1100, .p50 = 1000, .p99 = 0}}, true));
  EXPECT_FALSE(passes({.bits_per_second = 0}, {.bits_per_second = 1}));
}

TEST(Compare, JudgesTheTailTheAchievedRateAndLoss) {
  const auto row = [](double p99_ns, double rate, double lost_share) {
    return Measurement{.messages_per_second = rate,
                       .load = Load{1e4},
                       .lost_share = lost_share,
                       .latency_ns = {.p50 = 1000, .p99 = p99_ns}};
  };
  const auto passes = [&](const Measurement& changed) {
    return compare_runs(std::vector{SavedRun{.rows = {row(2000, 1e4, 0)}}},
                        std::vector{SavedRun{.rows = {changed}}}, {})
        .is_good();
  };
  EXPECT_TRUE(passes(row(2900, 1e4, 0)));
  EXPECT_FALSE(passes(row(3100, 1e4, 0)));
  EXPECT_TRUE(passes(row(2000, 9600, 0)));
  EXPECT_FALSE(passes(row(2000, 9400, 0)));
  EXPECT_TRUE(passes(row(2000, 1e4, 0.04)));
  EXPECT_FALSE(passes(row(2000, 1e4, 0.06)));
}

TEST(Compare, WithoutRepeatsHasOnlyTheThreshold) {
  Sweeps sweeps;
  EXPECT_TRUE(compare_runs(sweeps.next(0, 1), sweeps.next(0, 1, 0.04), {}).is_good());
  const Comparison comparison = compare_runs(sweeps.next(0, 1), sweeps.next(0, 1, 0.06), {});
  EXPECT_FALSE(comparison.is_good());
  EXPECT_THAT(comparison_text(comparison, {}), HasSubstr("the noise cannot be judged"));
}

TEST(Compare, KeepsUnlikeRunsOfOneRowApart) {
  const auto run = [](const char* variant, double nanoseconds) {
    return SavedRun{
        .tool = "ib_send_lat", .variant = variant, .rows = {{.latency_ns = {.p50 = nanoseconds}}}};
  };
  const std::vector before{run("plain", 1000), run("events", 9000)};
  EXPECT_TRUE(
      compare_runs(before, std::vector{run("events", 9000), run("plain", 1000)}, {}).is_good());
  EXPECT_FALSE(
      compare_runs(before, std::vector{run("events", 5000), run("plain", 1100)}, {}).is_good());
  EXPECT_EQ(compare_runs(before, std::vector{run("events", 9000)}, {}).missing.size(), 1U);
}

TEST(Compare, AGrossLossDoesNotHideInItsOwnNoise) {
  const auto runs = [](std::initializer_list<double> figures) {
    SavedRun run;
    for (const double figure : figures) run.rows.push_back({.bits_per_second = figure});
    return std::vector{run};
  };
  EXPECT_FALSE(compare_runs(runs({100, 102}), runs({50, 2}), {}).is_good());
  const Comparison erratic = compare_runs(runs({100, 99, 101}), runs({70, 20, 5}), {});
  EXPECT_FALSE(erratic.is_good());
  EXPECT_DOUBLE_EQ(erratic.changes.at(0).after, 95.0 / 3);
  EXPECT_FALSE(compare_runs(runs({100, 102}), runs({99, 70}), {}).is_good());
  EXPECT_THAT(comparison_text(compare_runs(runs({100, 102}), runs({99, 70}), {}), {}),
              HasSubstr("Unsure: 1"));
}

TEST(Compare, MatchesLikeOptionsOnAnotherMachine) {
  const auto run = [](const char* variant, const char* place, double nanoseconds) {
    return SavedRun{
        .variant = variant, .place = place, .rows = {{.latency_ns = {.p50 = nanoseconds}}}};
  };
  EXPECT_TRUE(compare_runs(std::vector{run("plain", "a", 1), run("events", "a", 9)},
                           std::vector{run("events", "b", 9), run("plain", "b", 1)}, {})
                  .is_good());
}

TEST(Compare, ANameIsNoFormula) {
  const std::vector runs{SavedRun{.tool = "=cmd|\"x\"", .rows = {{.latency_ns = {.p50 = 1}}}}};
  EXPECT_THAT(comparison_csv(compare_runs(runs, runs, {})),
              HasSubstr("\n\"'=cmd|\"\"x\"\", 0 B\",p50_ns,1,1,"));
}

const char* const log_of_5_6 =
    "$ ib_send_lat far\r\n"
    "12:00:01        Send Latency Test\r\n"
    "12:00:01 Number of qps   : 1    Transport type : IB\r\n"
    "12:00:01 Connection type : UD   Using SRQ      : OFF\r\n"
    "12:00:01 ------------------------------\r\n"
    "12:00:01 #bytes #iterations    t_min[usec]    t_max[usec]  t_typical[usec]\r\n"
    "12:00:02 2       1000          1.10           9.30         1.25\r\n"
    "12:00:02 ------------------------------\r\n";

TEST(Archive, ReadsAnOldTableBehindTimestamps) {
  const SavedRun run = parse_archive(log_of_5_6, {Detail::figures}).runs.at(0);
  EXPECT_EQ(test_name(run, false), "ib_send_lat UD");
  EXPECT_EQ(run.rows.at(0).latency_ns.p50, 1250);
  EXPECT_EQ(run.failure, std::nullopt);
}

TEST(Archive, ALogThatIsCutShortIsNeverAGoodRun) {
  const std::string_view whole = log_of_5_6;
  for (std::size_t length = 0; length < whole.rfind("12:00:02 -"); ++length) {
    bool is_good = false;
    static_cast<void>(refusal([&] {
      is_good = !parse_archive(whole.substr(0, length), {Detail::figures}).runs.at(0).failure;
    }));
    EXPECT_FALSE(is_good) << length;
  }
}

TEST(Archive, AFailureAmongGoodRunsIsKept) {
  const std::string whole = log_of_5_6;
  const std::string rule = "12:00:02 --------------\n";
  const auto failures = [](const std::string& text) {
    const auto runs = parse_archive(text, {Detail::figures}).runs;
    return std::ranges::count_if(runs, [](const SavedRun& run) { return run.failure.has_value(); });
  };
  const std::string from_title = whole.substr(whole.find("12:00:01"));
  EXPECT_EQ(failures(whole + rule + from_title + "0 packets were lost\n"), 0);
  EXPECT_EQ(failures(whole.substr(0, whole.rfind("12:00:02 -")) + "^C\n" + rule + from_title), 1);
  EXPECT_EQ(failures(whole + "Couldn't connect to far:18515\n"), 1);
  EXPECT_EQ(failures(whole + "{\n\"error\": \"it died\"\n}\n"), 1);
}

TEST(Archive, TellsTheUnitOfPerftestsJsonFromTheRate) {
  for (const char* bandwidth : {"6250.00", "52.43"}) {
    const std::string text =
        std::string(R"({"test_info": {"test": "RDMA_Write_BW_Test", "Connection_type": "RC"},
      "results": {"MsgSize": 65536, "MsgRate": 0.100000, "BW_average": )") +
        bandwidth + "}}";
    EXPECT_NEAR(
        parse_archive(text, {Detail::figures}).runs.at(0).rows.at(0).bits_per_second.value(),
        52.4288e9, 1e6);
  }
}

TEST(Archive, NamesWhatIsWrong) {
  for (const auto& [text, cause] : std::vector<std::pair<std::string, const char*>>{
           {" \n", "it is empty"},
           {"{\"name\": 1}\nhello", "it has no result"},
           {"\n{\"format\":1,\"tool\":\"ib", "at line 2: the JSON that starts there has no end"},
           {R"({"format":2,"runs":[]})", "it is of format 2"},
           {R"({"format":1,"tool":7})", "damaged: type must be string, but is number"},
           {"{\"a\":" + std::string(1'000'000, '['), "nested more than 32 deep"},
           {"{\ntest_info: {\ntest: Send_BW_Test,\n},\n}", "not valid"},
           {" #bytes #iterations t_avg[usec]\n 2 5 1.0\n", "no title"}})
    EXPECT_THAT(refusal([&input = text] { return parse_archive(input, {Detail::curves}); }),
                HasSubstr(cause));
}

TEST(Markup, KeepsTextAsText) {
  EXPECT_EQ(escaped("<a href='x'>\x01é\xff"), "&#60;a href=&#39;x&#39;&#62;?é\ufffd");
}

TEST(SuiteFile, HasQuotesAndCommentsAndNoOtherShell) {
  EXPECT_THAT(split_command("\tib_send_lat  --require 'p99 < 5us' a#b \"\" $(id) # why"),
              ElementsAre("ib_send_lat", "--require", "p99 < 5us", "a#b", "", "$(id)"));
}

}  // namespace
}  // namespace perftest
