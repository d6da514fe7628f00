#include <map>
#include <set>

#include "options/option_table.h"
#include "unit/support.h"

namespace perftest {
namespace {

using NamePair = std::pair<std::string_view, std::string_view>;

// The values are not the defaults, and they divide one another where a rule asks for that.
std::string_view value_for(const Option& option) {
  // clang-format off
  static const std::map<std::string_view, std::string_view> values{
      {"size", "256"}, {"sizes", "256,512"}, {"iters", "1000"}, {"duration", "8"}, {"mtu", "1024"}, {"tx-depth", "64"},
      {"rx-depth", "64"}, {"load", "1000"}, {"arrival", "poisson"}, {"timestamps", "adapter"}, {"background", "4K"},
      {"buffer-size", "64M"}, {"buffer-order", "random"}, {"offset", "8"}, {"inline_size", "16"}, {"rate_units", "p"},
      {"rate_limit_type", "SW"}, {"connection", "UC"}, {"atomic_type", "CMP_AND_SWAP"}, {"force-link", "Ethernet"},
      {"MGID", "239.1.1.1"}, {"ethertype", "0x1234"}, {"format", "json"}, {"require", "lost=0"}, {"verb_type", "accl"},
      {"use_cuda_bus_id", "0000:3b:00.0"}, {"cuda_mem_type", "1"}, {"tph_mem", "vm"}, {"gpu_touch", "once"}};
  // clang-format on
  if (values.contains(option.name)) return values.at(option.name);
  return option.value.placeholder.empty() ? "" : "2";
}

void add(Options& options, const Option& option) {
  option.store(options, value_for(option));
  if (!option.needs.empty()) add(options, *find_option(option.needs));
}

// Gives the refusal, or nothing.
std::optional<std::string> refusal_of(const Options& options) {
  try {
    static_cast<void>(make_plan(options, options.side(), {}, std::nullopt));
    return std::nullopt;
  } catch (const Error& error) {
    return error.what();
  }
}

// Each option on the left contradicts each on the right, in some tool.
std::set<NamePair> contradictions() {
  using Names = std::vector<std::string_view>;
  const Names gpus{"use_cuda",        "use_cuda_bus_id", "use_rocm",
                   "use_rocm_dmabuf", "use_opencl",      "opencl_platform_id"};
  // clang-format off
const std::vector<std::pair<Names, Names>> table{
      // Each says what sizes to measure, when to send, where to run, or what the payload is.
      {{"sizes"}, {"size", "all"}},
      {{"latency_gap"}, {"load", "arrival"}},
      {{"pin_cores"}, {"numa_node"}},
      {{"verify", "data_validation"}, {"payload_file_path", "use-null-mr"}},
      // An endless run has no second size and no second repeat.
      {{"run_infinitely"}, {"sizes", "repeat"}},
      // rdma_cm has only RC and UD, and its route decides the port and the service level.
      {{"rdma_cm"}, {"connection", "dualport", "mcg", "background-sl"}},
      {{"comm_rdma_cm"}, {"loopback", "peer-dev"}},
      // Each receiver would get every message.
      {{"mcg"}, {"qp", "dualport", "threads"}},
      {{"threads"}, {"promiscuous", "sniffer"}},
      // No rule could tell the probe from the background.
      {{"background", "background-rate", "background-sl", "background-tclass", "background-pcp"}, {"promiscuous", "ethertype"}},
      // These are parts of the table.
      {{"format"}, {"report-cycles", "report-histogram", "report-unsorted"}},
      // The sender sets a forwarder's rate.
      {{"mac_fwd"}, {"rate_limit", "rate_limit_type"}},
      // Each says where the buffer is, or needs the CPU to reach it.
      {gpus, {"mmap", "use_hugepages", "use-null-mr", "inline_size", "odp", "ph", "use_rocm", "use_rocm_dmabuf", "use_opencl", "opencl_platform_id"}},
      {{"mmap"}, {"use_hugepages"}},
      {{"use-null-mr"}, {"inline_size"}},
  };
  // clang-format on
  std::set<NamePair> pairs;
  for (const auto& [left, right] : table)
    for (const std::string_view one : left)
      for (const std::string_view other : right) pairs.insert(std::minmax(one, other));
  return pairs;
}

class OptionPairs : public testing::TestWithParam<perftest::Test> {};

TEST_P(OptionPairs, AreRefusedOnlyWhereTheyContradictEachOther) {
  const perftest::Test test = GetParam();
  const Options bare = options_of(
      test.tool() +
      (test.raw ? " --client -E 02:00:00:00:00:02 -j 192.0.2.1 -J 192.0.2.2 -k 1 -K 2" : ""));
  std::vector<std::pair<const Option*, Options>> singles;
  for (const Option* option : all_options()) {
    if (!option->is_offered_in(test)) continue;
    Options options = bare;
    try {
      add(options, *option);
    } catch (const Error&) {
      continue;  // It takes an address, or one of a few words that depend on the tool.
    }
    if (!refusal_of(options)) singles.emplace_back(option, options);
  }
  EXPECT_GT(singles.size(), test.raw ? 30U : 70U);

  const std::set<NamePair> known = contradictions();
  for (auto first = singles.begin(); first != singles.end(); ++first) {
    for (auto second = first + 1; second != singles.end(); ++second) {
      const NamePair pair = std::minmax(first->first->name, second->first->name);
      if (known.contains(pair)) continue;
      Options both = first->second;
      add(both, *second->first);
      if (const auto refused = refusal_of(both))
        ADD_FAILURE() << pair.first << " with " << pair.second << ": " << *refused;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(EveryTool, OptionPairs, testing::ValuesIn(all_tests),
                         [](const auto& each) { return each.param.tool(); });

TEST(OptionTable, NamesOnlyOptionsThatExist) {
  for (const Option* option : all_options()) {
    EXPECT_TRUE(option->needs.empty() || find_option(option->needs) != nullptr) << option->name;
    for (const Exclusion& exclusion : option->excludes)
      EXPECT_NE(find_option(exclusion.option), nullptr) << option->name;
  }
}

TEST(Background, KeepsTheOptionsThatApplyToIt) {
  const Plan plan = plan_of(
      "ib_send_lat -c UD -s 16 --background 8K --use_old_post_send --use_hugepages --no_lock "
      "--disable_pcie_relaxed --flow_label 5 --offset 8 -S 2 -u 9");
  const StreamPlan& stream = plan.streams.at(1);
  EXPECT_EQ(stream.workload.transport, Transport::rc);
  EXPECT_THAT(stream.workload.sizes, ElementsAre(8192));
  EXPECT_EQ(stream.queues.posting, Posting::post_send);
  EXPECT_TRUE(stream.memory.huge_pages);
  EXPECT_TRUE(stream.queues.lockless);
  EXPECT_FALSE(stream.memory.relaxed_ordering);
  EXPECT_THAT(stream.path.flow_labels, ElementsAre(5));
  EXPECT_EQ(stream.memory.offset_bytes, 8U);
  EXPECT_EQ(stream.path.service_level, 2);
  EXPECT_EQ(stream.path.ack_timeout, 9);
}

}  // namespace
}  // namespace perftest
