#include "parameters/study_options.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <chrono>
#include <cmath>
#include <set>

#include "parameters/tool_sets.h"
#include "util/progress.h"
#include "util/text.h"

namespace perftest {
namespace {

constexpr std::size_t longest_list = 44;  // its text must fit one of the protocol's

Value load_rates() {
  const auto read = [](std::string_view typed) {
    constexpr auto multiples =
        std::to_array<Unit>({{"", 1}, {"k", 1e3}, {"m", 1e6}, {"mpps", 1e6}});
    std::vector<double> rates;
    for (const std::string& part : split(typed, ',')) {
      const auto rate = parse_scaled(part, multiples);
      if (!rate || *rate < 1 || *rate > 1e9)
        throw Error(
            fmt::format("'{}' is not a rate from 1 to 1e9 a second, such as 5000, 100k or 1.5M",
                        printable(part, longest_shown)));
      if (*rate != std::floor(*rate)) throw Error("a rate is a whole number of messages a second");
      rates.push_back(*rate);
    }
    if (rates.size() > longest_list)
      throw Error(fmt::format("it has more than {} rates", longest_list));
    return std::optional(rates);
  };
  return parsed(&Options::loads, "rate,...", "", read, [](const std::vector<double>& rates) {
    return fmt::format("{:.0f}", fmt::join(rates, ","));
  });
}

Value size_list() {
  const auto read = [](std::string_view typed) {
    const auto size = [](const std::string& text) {
      return read_integer(text, {1, int_max}, Quantity::bytes);
    };
    std::set<std::uint32_t> sizes;
    for (const std::string& part : split(typed, ',')) {
      const auto dots = part.find("..");
      const std::int64_t first = size(part.substr(0, dots));
      const std::int64_t last = dots == std::string::npos ? first : size(part.substr(dots + 2));
      if (last < first) throw Error("a range runs upward, as in 4K..1M");
      for (std::int64_t each = first; each < last; each *= 2)
        sizes.insert(static_cast<std::uint32_t>(each));
      sizes.insert(static_cast<std::uint32_t>(last));
    }
    if (sizes.size() > longest_list)
      throw Error(fmt::format("it has more than {} sizes", longest_list));
    return std::optional(std::vector(sizes.begin(), sizes.end()));
  };
  return parsed(&Options::sizes, "list", "", read,
                [](const std::vector<std::uint32_t>& sizes) { return listed(sizes, ","); });
}

Value conditions() {
  return {.placeholder = "condition",
          .store =
              [](Options& options, std::string_view typed) {
                options.requirements.push_back(parse_requirement(typed));
              },
          .show =
              [](const Options& options) {
                return options.requirements.empty()
                           ? std::nullopt
                           : std::optional(options.requirements.back().typed);
              }};
}

}  // namespace

// clang-format off
OptionGroup study_options() {
  constexpr Tools threaded{[](Test test) { return test.metric <= Metric::bandwidth; }, "the bandwidth tools, and the latency tools under --load"};
  constexpr Tools watched{threaded.contains, "the bandwidth tools, the ib_*_lat tools and raw_ethernet_lat"};
  constexpr Tools probes{[](Test test) { return test.metric == Metric::latency && !test.raw; }, "the ib_*_lat tools"};
  return {"Threads, load and checks", {
    {.name = "threads", .value = integer(&Options::threads, {1, most_threads}), .tools = threaded, .scope = Scope::shared,
     .help = "Traffic threads, each with its own queue pairs and core.",
     .raw_help = "Traffic threads, each with its own flows and core. Type it on both sides. Latency needs --load"},
    {.name = "load", .value = load_rates(), .tools = tools::round_trips, .scope = Scope::shared,
     .help = "Offer so many requests a second, and time each from when it was due. A row for each rate",
     .raw_help = "Offer so many frames a second, and time each from when it was due. Type it on both sides"},
    {.name = "arrival", .value = choice(&Options::arrivals, arrival_names), .tools = tools::round_trips, .scope = Scope::shared,
     .help = "The gaps of --load (default fixed)"},
    {.name = "background", .value = integer(&Options::background_bytes, {1, int_max}, Quantity::bytes), .tools = probes, .scope = Scope::shared,
     .help = "Meanwhile, stream writes of this size from another thread"},
    {.name = "background-sl", .value = integer(&Options::background_service_level, {0, 15}), .tools = probes, .scope = Scope::shared,
     .help = "The service level of that stream (default: that of -S)"},
    {.name = "background-tclass", .value = integer(&Options::background_traffic_class, {0, 255}), .tools = probes, .scope = Scope::shared,
     .help = "Its traffic class, or with -R its type of service (default: the probe's)"},
    {.name = "repeat", .value = integer(&Options::repeat_count, {1, 1000}), .tools = tools::traffic, .scope = Scope::shared,
     .help = "Measure this many times on one connection, and give the interval between the runs",
     .raw_help = "Measure this many times, and give the interval between the runs. Type it on both sides"},
    {.name = "interval", .value = seconds(&Options::interval, std::chrono::milliseconds(10)), .tools = watched,
     .help = "Print the rate, and any percentiles, this often as the run goes"},
    {.name = "timestamps", .value = choice(&Options::timestamps, timestamp_names), .tools = tools::round_trips, .scope = Scope::shared,
     .help = "With adapter, split each round trip at the time of its completion (default host)",
     .raw_help = "With adapter, split each round trip at the adapter's or the kernel's receive time (default host)"},
    {.name = "verify", .value = flag(&Options::verify), .tools = tools::traffic, .scope = Scope::shared,
     .help = "Check every payload. The figures then include that work"},
    {.name = "data_validation", .value = flag(&Options::data_validation), .tools = tools::traffic, .scope = Scope::shared,
     .help = "The same as --verify"},
    {.name = "data_validation_debug", .value = flag(&Options::data_validation_debug), .tools = tools::traffic,
     .help = "Never needed: a failure always gives the message, the offset and the bytes"},
    {.name = "require", .value = conditions(),
     .help = "Fail unless it holds on every row, such as 'p99<5us', 'bandwidth>=90%' or 'lost=0'. It may be repeated"},
  }};
}

OptionGroup application_options() {
  return {"As an application would", {
    {.name = "sizes", .value = size_list(), .tools = tools::any_size, .scope = Scope::shared,
     .help = "A row for each size, such as 64,1K,4K..1M. A range doubles"},
    {.name = "buffer-size", .value = integer(&Options::walk_bytes, {1, std::int64_t{1} << 44U}, Quantity::bytes), .tools = tools::verbs, .scope = Scope::shared,
     .help = "Work through this much memory, over all queue pairs, so that caches miss"},
    {.name = "buffer-order", .value = choice(&Options::order, order_names), .tools = tools::verbs, .scope = Scope::shared,
     .help = "The way through --buffer-size (default sequential)"},
    {.name = "offset", .value = integer(&Options::offset_bytes, {0, 65535}, Quantity::bytes), .tools = tools::verbs, .scope = Scope::shared,
     .help = "Start each buffer this far past a page boundary"},
    {.name = "sge", .value = integer(&Options::num_sge, {1, 64}), .tools = tools::sweeps,
     .help = "Gather each message from this many pieces, or scatter a read into them"},
    {.name = "realtime", .value = flag(&Options::realtime),
     .help = "Run the traffic under SCHED_FIFO, with all memory locked"},
  }};
}
// clang-format on

}  // namespace perftest
