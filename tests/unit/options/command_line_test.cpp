#include "options/help.h"
#include "options/option_table.h"
#include "options/upstream_names.h"
#include "unit/support.h"

namespace perftest {
namespace {

std::string refusal_of(const std::string& line) {
  return refusal([&] { options_of(line); });
}

TEST(CommandLine, SizesMeanWhatTheySay) {
  const std::map<std::string, std::uint32_t> sizes{
      {"4k", 4096}, {"4K", 4096}, {"4KiB", 4096}, {"1.5M", 1572864}, {"1g", 1U << 30U},
      {"010", 10},  {"0x10", 16}, {"0x1b", 27},   {"1e3", 1000},     {"64B", 64}};
  for (const auto& [text, bytes] : sizes)
    EXPECT_EQ(options_of("ib_send_bw -s " + text).size_bytes, bytes) << text;
}

TEST(CommandLine, CountsAndTimesMeanWhatTheySay) {
  EXPECT_EQ(options_of("ib_send_bw -n 1e6").iterations, 1'000'000U);
  EXPECT_EQ(options_of("ib_send_bw -n 4294967296").iterations, 4'294'967'296U);
  EXPECT_EQ(options_of("ib_send_bw -D 11s").duration, 11s);
  EXPECT_EQ(options_of("ib_send_bw -D 300ms").duration, 300ms);
  EXPECT_EQ(options_of("ib_send_bw --timeout 2.5").timeout, 2500ms);
}

TEST(CommandLine, BadValuesAreRefusedWithTheCause) {
  const std::map<std::string, std::string> causes{
      {"-p 70000", "--port (-p) cannot be '70000': the range is 1 to 65535"},
      {"-s 4x", "not a size"},
      {"-s 0", "range is 1 to 2147483647"},
      {"-s -1", "range is 1 to"},
      {"-s 2G", "range is 1 to"},
      {"-s 1.1k", "whole number"},
      {"-s=4096", "not a size"},
      {"-s nan", "not a size"},
      {"-s 1,000", "not a size"},
      {"-n 10k", "not a number"},
      {"-n 4", "range is 5 to 4294967296"},
      {"-n 1e999", "not a number"},
      {"-x 256", "range is 0 to 64"},
      {"-l 0", "range is 1 to"},
      {"-D 0", "range is 0.001 to"},
      {"-D 5m", "not a time"},
      {"-c rc", "RC/UC/UD"},
      {"--size=", "needs a value"},
      {"--size", "--size"},
      {"--all=1", "takes no value"},
      {"one two", "two hosts"}};
  for (const auto& [words, cause] : causes)
    EXPECT_THAT(refusal_of("ib_send_bw " + words), HasSubstr(cause)) << words;
}

TEST(CommandLine, TakesGetoptsForms) {
  for (const std::string words : {"-s4096 -F h", "h -Fs 4096", "-Fs4096 -- h", "--size=4096 h -F",
                                  "-s 1 -F --size 4096 -F h", "--siz 4096 --CPU h"}) {
    const Options options = options_of("ib_send_bw " + words);
    EXPECT_EQ(options.size_bytes, 4096U) << words;
    EXPECT_EQ(options.host, "h") << words;
    EXPECT_TRUE(options.has("CPU-freq")) << words;
  }
}

TEST(CommandLine, AbbreviationsOfAnyVersionHold) {
  EXPECT_TRUE(options_of("ib_send_bw --report_gbit").has("report_gbits"));
  EXPECT_EQ(options_of("ib_send_bw --conn UD").transport, Transport::ud);
  EXPECT_EQ(options_of("ib_send_bw --dur 3").duration, 3s);
  EXPECT_TRUE(options_of("ib_send_lat --report-histogrm").list_sorted);
  EXPECT_TRUE(options_of("ib_send_lat --report-hist").list_sorted);
  EXPECT_THAT(refusal_of("ib_send_bw --report"), HasSubstr("ambiguous"));
}

TEST(CommandLine, OurOwnNamesAreNotAbbreviated) {
  EXPECT_THAT(refusal_of("ib_send_bw --loop"), HasSubstr("the nearest is --loopback"));
}

TEST(CommandLine, AMistypedNameGetsTheNearest) {
  EXPECT_EQ(refusal_of("ib_send_bw --sizee=4"), "unknown option --sizee | the nearest is --size");
  EXPECT_THAT(refusal_of("ib_send_bw --tx_depth 4"), HasSubstr("--tx-depth"));
  EXPECT_THAT(refusal_of("ib_send_bw --itres 4"), HasSubstr("--iters"));
  EXPECT_THAT(refusal_of("ib_send_bw -F9"), HasSubstr("unknown option -9"));
}

TEST(CommandLine, EveryPerftestOptionIsBuiltOrRefusedByName) {
  for (const PerftestName& known : perftest_names()) {
    const std::string name(known.name);
    if (const Option* option = find_option(name)) {
      EXPECT_EQ(option->letter, known.letter) << name;
    } else if (known.letter != 'H') {
      EXPECT_THAT(refusal_of("ib_send_bw --" + name), HasSubstr("--" + name + " "));
      if (known.letter == 0) continue;
      EXPECT_THAT(refusal_of(std::string("ib_send_bw -F") + known.letter), HasSubstr("--" + name));
    }
  }
}

TEST(Help, IsForOneToolAndShowsItsDefaults) {
  const std::string write = help_text({.verb = Verb::write, .metric = Metric::bandwidth});
  EXPECT_THAT(write, HasSubstr("(default 5000)"));
  EXPECT_THAT(write, HasSubstr("--connection=<RC/XRC/UC"));
  EXPECT_THAT(write, testing::Not(HasSubstr("--atomic_type")));
  EXPECT_THAT(write, testing::Not(HasSubstr("gpu_touch")));
  EXPECT_THAT(help_text({.verb = Verb::atomic}), HasSubstr("--atomic_type"));
}

}  // namespace
}  // namespace perftest
