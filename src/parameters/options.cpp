#include "parameters/options.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "base/text.h"
#include "parameters/defaults.h"
#include "parameters/raw_options.h"

namespace perftest {
namespace {

using namespace std::chrono_literals;

constexpr Tools verbs{[](Test test) { return !test.raw; }, "the ib_* tools"};
constexpr Tools traffic{[](Test test) { return test.metric != Metric::rule_rate; },
                        "the tools that send"};
constexpr Tools timed{[](Test test) { return test.metric != Metric::burst_latency; },
                      "the tools that can run by time"};
constexpr Tools streams{[](Test test) { return test.streams(); }, "the bandwidth tools"};
constexpr Tools latency{[](Test test) { return test.is_latency(); }, "the latency tools"};
constexpr Tools bandwidth{[](Test test) { return !test.is_latency(); }, "the bandwidth tools"};
constexpr Tools sends{[](Test test) { return test.verb == Verb::send && traffic.contains(test); },
                      "the send tools"};
constexpr Tools verbs_sends{[](Test test) { return test.verb == Verb::send && !test.raw; },
                            "ib_send_lat and ib_send_bw"};
constexpr Tools sweeps{[](Test test) { return test.verb != Verb::atomic && !test.raw; },
                       "the ib_send, ib_write and ib_read tools"};
constexpr Tools atomics{[](Test test) { return test.verb == Verb::atomic; }, "the atomic tools"};
constexpr Tools pushes{[](Test test) { return !test.fetches(); }, "the send and write tools"};
constexpr Tools fetches{[](Test test) { return test.fetches(); }, "the read and atomic tools"};
constexpr Tools any_size{
    [](Test test) { return test.verb != Verb::atomic && traffic.contains(test); },
    "the send, write and read tools"};
constexpr Tools all_but_write{
    [](Test test) { return test.verb != Verb::write && traffic.contains(test); },
    "the send, read and atomic tools"};

constexpr std::int64_t int_max = std::numeric_limits<std::int32_t>::max();
constexpr std::int64_t most_messages = std::int64_t{1} << 32U;

template <auto Constant>
std::string always(Test /*test*/) {
  return std::to_string(Constant);
}

template <auto Function>
std::string by_tool(Test test) {
  return std::to_string(Function(test));
}

// RawEth is understood, but it is no choice: the tool decides that.
Value transport() {
  Value value = choice(&Request::transport, transport_names);
  const Value offered = choice(&Request::transport, std::span(transport_names).first<3>());
  value.placeholder = offered.placeholder;
  value.store = [any = value.store, offered](Request& request, std::string_view typed) {
    (typed == transport_names.back() ? any : offered.store)(request, typed);
  };
  return value;
}

// clang-format off
OptionGroup peer_options() {
  return {"Peer", {
    {.name = "loopback", .value = flag(&Request::loopback),
     .help = "Run both ends on this machine, on different cores, and print the client's result",
     .raw_help = "Run both ends here, inventing the addresses. With -d soft0, over a private veth pair"},
    {.name = "port", .letter = 'p', .value = integer(&Request::tcp_port, {1, 65535}),
     .tools = verbs, .elsewhere = Elsewhere::noted,
     .help = "TCP port of the control connection", .fallback = always<defaults::tcp_port>},
    {.name = "timeout", .value = seconds(&Request::timeout, 100ms),
     .help = "Give up after this long without progress, or without reaching the server",
     .fallback = always<defaults::timeout.count()>},
  }};
}

OptionGroup path_options() {
  return {"Device and path", {
    {.name = "ib-dev", .letter = 'd', .value = text(&Request::device, "device"),
     .help = "Device to measure (default: the first adapter). soft0 needs no hardware",
     .raw_help = "An adapter (default: the first), any Ethernet interface, or soft0 with --loopback"},
    {.name = "ib-port", .letter = 'i', .value = integer(&Request::device_port, {1, 255}),
     .help = "Port of the device", .fallback = always<defaults::device_port>},
    {.name = "gid-index", .letter = 'x', .value = integer(&Request::gid_index, {0, 64}), .tools = verbs,
     .help = "GID table entry (default: none on InfiniBand, the best one on Ethernet)"},
    {.name = "mtu", .letter = 'm', .value = integer(&Request::mtu_bytes, {0, int_max}, Quantity::bytes),
     .help = "Path MTU: 256, 512, 1024, 2048 or 4096 (default: the port's). The lower side's is used",
     .raw_help = "Largest frame, 64 to 9600 (default: the port's). It is also the default size for bandwidth"},
    {.name = "connection", .letter = 'c', .value = transport(),
     .tools = verbs, .elsewhere = Elsewhere::noted, .scope = Scope::shared,
     .help = "Transport (default RC). UC is for send and write, UD for send"},
    {.name = "sl", .letter = 'S', .value = integer(&Request::service_level, {0, 15}),
     .help = "Service level", .raw_help = "Service level; on an interface, the socket's priority",
     .fallback = always<0>},
    {.name = "qp-timeout", .letter = 'u', .value = integer(&Request::ack_timeout, {0, 31}),
     .tools = verbs, .elsewhere = Elsewhere::noted,
     .help = "Wait 4.096 us * 2^n for an acknowledgement", .fallback = always<defaults::ack_timeout>},
  }};
}

OptionGroup workload_options() {
  return {"Workload", {
    {.name = "size", .letter = 's', .value = integer(&Request::size_bytes, {1, int_max}, Quantity::bytes),
     .tools = any_size, .elsewhere = Elsewhere::accepted, .scope = Scope::shared,
     .help = "Message size, such as 64, 4k or 1.5M",
     .raw_help = "Frame size, from the destination MAC to the FCS", .fallback = by_tool<defaults::size_bytes>},
    {.name = "all", .letter = 'a', .value = flag(&Request::all_sizes),
     .tools = sweeps, .scope = Scope::shared,
     .help = "Measure every power of two from 2 bytes to 8 MiB"},
    {.name = "iters", .letter = 'n', .value = integer(&Request::iterations, {5, most_messages}),
     .scope = Scope::shared,
     .help = "Messages for each queue pair and size",
     .raw_help = "Frames for each queue pair, over all flows, or rules to create", .fallback = by_tool<defaults::iterations>},
    {.name = "duration", .letter = 'D', .value = seconds(&Request::duration, 1ms),
     .tools = timed, .scope = Scope::shared,
     .help = "Run for this long instead of counting messages"},
    {.name = "margin", .letter = 'f', .value = seconds(&Request::margin, 0s),
     .tools = timed, .elsewhere = Elsewhere::noted, .scope = Scope::shared,
     .help = "Unmeasured time at each end of a timed run (default: a quarter, in whole seconds)"},
    {.name = "warm-up", .value = integer(&Request::warm_up, {0, most_messages}),
     .tools = traffic, .scope = Scope::shared,
     .help = "Send this many unmeasured messages first; 0 counts every sample"},
    {.name = "bidirectional", .letter = 'b', .value = flag(&Request::bidirectional),
     .tools = bandwidth, .scope = Scope::shared,
     .help = "Both sides send, and the result is the sum"},
    {.name = "qp", .letter = 'q', .value = integer(&Request::qps, {1, 16384}),
     .tools = bandwidth, .elsewhere = Elsewhere::refused_above_one, .scope = Scope::shared,
     .help = "Queue pairs", .fallback = always<1>},
    {.name = "atomic_type", .letter = 'A', .value = choice(&Request::atomic, atomic_names),
     .tools = atomics, .scope = Scope::shared,
     .help = "Atomic operation (default FETCH_AND_ADD)"},
  }};
}

OptionGroup queue_options() {
  return {"Queues", {
    {.name = "tx-depth", .letter = 't', .value = integer(&Request::send_depth, {1, 15000}),
     .tools = streams, .elsewhere = Elsewhere::accepted,
     .help = "Sends that may be in flight on each queue pair", .fallback = by_tool<defaults::send_depth>},
    {.name = "rx-depth", .letter = 'r', .value = integer(&Request::receive_depth, {1, 16384}),
     .tools = sends, .elsewhere = Elsewhere::accepted,
     .help = "Receives kept posted on each queue. Type it on the side that receives", .fallback = always<defaults::receive_depth>},
    {.name = "cq-mod", .letter = 'Q', .value = integer(&Request::cq_moderation, {1, 1024}),
     .tools = bandwidth, .elsewhere = Elsewhere::accepted,
     .help = "Ask for one completion in this many sends (default 100, and 1 above 8 KiB)"},
    {.name = "post_list", .letter = 'l', .value = integer(&Request::post_list, {1, 15000}),
     .tools = streams, .elsewhere = Elsewhere::refused_above_one,
     .help = "Sends for each doorbell", .fallback = always<1>},
    {.name = "inline_size", .letter = 'I', .value = integer(&Request::inline_bytes, {0, 1024}, Quantity::bytes),
     .tools = pushes,
     .help = "Send messages up to this size inline (default: by device for latency, else 0)"},
    {.name = "outs", .letter = 'o', .value = integer(&Request::outstanding_reads, {-int_max, int_max}),
     .tools = fetches,
     .help = "Requests that each queue pair may have at the peer (default: the most that both allow)"},
    {.name = "use-srq", .value = flag(&Request::shared_receive_queue),
     .tools = verbs_sends, .scope = Scope::shared,
     .help = "Receive through one shared receive queue"},
    {.name = "events", .letter = 'e', .value = flag(&Request::events), .tools = all_but_write,
     .help = "Sleep on completion events instead of polling"},
    {.name = "use_old_post_send", .value = flag(&Request::classic_posting),
     .tools = verbs, .elsewhere = Elsewhere::accepted,
     .help = "Post with ibv_post_send instead of the ibv_wr_* calls"},
    {.name = "disable_dynamic_polling", .value = flag(&Request::fixed_poll_batch),
     .tools = bandwidth, .elsewhere = Elsewhere::accepted,
     .help = "Never needed: the poll batch is fixed"},
    {.name = "no_enhanced_reorder", .value = flag(&Request::no_enhanced_reorder),
     .help = "Never needed: receives are consumed in order"},
  }};
}

OptionGroup report_options() {
  return {"Report", {
    {.name = "format", .value = choice(&Request::format, format_names),
     .help = "What stdout carries (default table)"},
    {.name = "save", .value = text(&Request::save_path, "file"),
     .help = "Also write the whole result there as JSON"},
    {.name = "details", .value = flag(&Request::details),
     .help = "After the table: counts and loss, and for latency the percentiles and a histogram",
     .raw_help = "After the table: loss, stray frames, percentiles, and each flow, the worst first"},
    {.name = "output", .value = choice(&Request::one_figure, figure_names),
     .help = "Print only this figure, one number for each result"},
    {.name = "report_gbits", .value = flag(&Request::gigabits),
     .tools = bandwidth, .elsewhere = Elsewhere::accepted,
     .help = "Report in Gbit/s (10^9) instead of MiB/s (2^20)"},
    {.name = "noPeak", .letter = 'N', .value = flag(&Request::no_peak), .tools = bandwidth,
     .help = "Print 0.00 for the peak"},
    {.name = "report-cycles", .letter = 'C', .value = flag(&Request::cycles), .tools = latency,
     .help = "Report in ticks of the cycle counter instead of microseconds"},
    {.name = "report-histogram", .letter = 'H', .value = flag(&Request::list_sorted), .tools = latency,
     .help = "List the samples, sorted"},
    {.name = "report-unsorted", .letter = 'U', .value = flag(&Request::list_unsorted), .tools = latency,
     .help = "List the samples in time order"},
    {.name = "out_json", .value = flag(&Request::perftest_json),
     .help = "Also write the last row to a file, in perftest's JSON"},
    {.name = "out_json_file", .value = text(&Request::perftest_json_path, "file"),
     .help = "The file for --out_json (default perftest_out.json)"},
    {.name = "CPU-freq", .letter = 'F', .value = flag(&Request::any_cpu_frequency),
     .help = "Never needed: the clock does not depend on the CPU's frequency"},
  }};
}

OptionGroup other_options() {
  return {"Other", {
    {.name = "dry-run", .value = flag(&Request::dry_run),
     .help = "Check the line, print the plan as JSON and exit, opening no device"},
    {.name = "help", .letter = 'h', .value = flag(&Request::help), .help = "Print this help"},
    {.name = "version", .letter = 'V', .value = flag(&Request::version), .help = "Print the version"},
  }};
}
// clang-format on

}  // namespace

std::string Option::label() const {
  return letter == 0 ? fmt::format("--{}", name) : fmt::format("--{} (-{})", name, letter);
}

void Option::store(Request& request, std::string_view typed) const {
  constexpr std::size_t longest_shown = 60;
  try {
    value.store(request, typed);
  } catch (const Error& problem) {
    throw Error(fmt::format("{} cannot be '{}'", label(), printable(typed, longest_shown)),
                problem.what());
  }
}

std::span<const OptionGroup> option_groups() {
  static const std::array groups{
      peer_options(), address_options(), path_options(),  workload_options(), frame_options(),
      flow_options(), rate_options(),    queue_options(), report_options(),   other_options()};
  return groups;
}

std::span<const Option* const> all_options() {
  static const auto options = [] {
    std::vector<const Option*> flat;
    for (const OptionGroup& group : option_groups())
      for (const Option& option : group.options) flat.push_back(&option);
    return flat;
  }();
  return options;
}

const Option* find_option(std::string_view name) {
  const auto options = all_options();
  const auto found = std::ranges::find(options, name, &Option::name);
  return found == options.end() ? nullptr : *found;
}

}  // namespace perftest
