#include "parameters/option_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "parameters/defaults.h"
#include "parameters/gpu_options.h"
#include "parameters/machine_options.h"
#include "parameters/raw_option_table.h"
#include "parameters/study_options.h"
#include "parameters/tool_sets.h"
#include "util/error.h"
#include "util/text.h"

namespace perftest {
namespace {

using namespace std::chrono_literals;

using namespace tools;

constexpr std::int64_t most_messages = std::int64_t{1} << 32U;

template <auto Constant>
std::string always(Test /*test*/) {
  return std::to_string(Constant);
}

template <auto Function>
std::string by_tool(Test test) {
  return std::to_string(Function(test));
}

// A vendor's script runs each transport that the help lists, in upstream's order.
std::string transports_of(Test test) {
  std::vector<std::string_view> names;
  for (const Transport each : {Transport::rc, Transport::xrc, Transport::uc, Transport::ud,
                               Transport::dc, Transport::srd}) {
    const bool lacks_verb = (each == Transport::uc && test.fetches()) ||
                            (each == Transport::ud && test.verb != Verb::send) ||
                            (each == Transport::srd && test.verb == Verb::atomic);
    if (is_built(each) && !lacks_verb) names.push_back(name_in(transport_names, each));
  }
  return list_choices(names);
}

// Upstream reads the number and drops what follows, and published lines end it with the table's
// unit.
Value bandwidth_floor() {
  Value value = real(&Options::least_bandwidth, "bandwidth", 0,
                     "not a number from 0 up, in the unit of the table");
  value.store = [number = value.store](Options& options, std::string_view typed) {
    const std::size_t unit = std::min(typed.find_first_of("MmGg"), typed.size());
    const std::string suffix = lower_case(typed.substr(unit));
    constexpr auto known = std::to_array<std::string_view>(
        {"m", "mb", "mib", "mb/s", "mib/s", "g", "gb", "gbit", "gb/s", "gbit/s", "gbps"});
    const bool has_unit = std::ranges::count(known, suffix) > 0;
    number(options, has_unit ? typed.substr(0, unit) : typed);
    options.floor_is_in_gigabits = has_unit ? std::optional(suffix.front() == 'g') : std::nullopt;
  };
  return value;
}

// RawEth is understood, but it is no choice: the tool decides that.
Value transport() {
  std::vector<std::string_view> offered;
  for (const Transport each :
       {Transport::rc, Transport::uc, Transport::ud, Transport::xrc, Transport::dc, Transport::srd})
    if (is_built(each)) offered.push_back(name_in(transport_names, each));
  Value value = choice(&Options::transport, transport_names);
  value.placeholder = list_choices(offered);
  value.placeholder_in = transports_of;
  value.store = [any = value.store, offered](Options& options, std::string_view typed) {
    if (typed != name_in(transport_names, Transport::raw))
      static_cast<void>(read_choice(typed, offered));
    any(options, typed);
  };
  return value;
}

Value link_layer() {
  Value value = choice(&Options::link, link_names);
  value.placeholder = "IB/Ethernet";
  value.store = [exact = value.store](Options& options, std::string_view typed) {
    exact(options, lower_case(typed));
  };
  return value;
}

// perftest's 16 numbers, or an address.
Value group() {
  const auto read = [](std::string_view typed) -> std::optional<Gid> {
    const auto parts = split(typed, ':');
    Gid gid{};
    if (parts.size() == gid.size()) {
      std::ranges::transform(parts, gid.begin(), [](const std::string& part) {
        return static_cast<std::uint8_t>(read_integer(part, {0, 255}, Quantity::count));
      });
    } else if (const auto address = parse_mapped_ip(typed)) {
      gid = *address;
    }
    return gid[0] == 0xff || (is_ipv4(gid) && gid[12] >> 4U == 0xe) ? std::optional(gid)
                                                                    : std::nullopt;
  };
  return parsed(&Options::group, "gid",
                "not a multicast group, as 16 numbers joined by ':' or as an IP address", read,
                [](const Gid& gid) { return listed(gid, ":"); });
}

// An index, or an address or an interface that the port's table is searched for.
Value gid_choice() {
  const Value index = integer(&Options::gid_index, {0, 64});
  const Value name = text(&Options::gid_name, "");
  return {.placeholder = "index|address|interface",
          .store =
              [=](Options& options, std::string_view typed) {
                options.gid_index.reset();
                options.gid_name.reset();
                (parse_number(typed) ? index : name).store(options, typed);
              },
          .show =
              [=](const Options& options) {
                return options.gid_name ? name.show(options) : index.show(options);
              }};
}

Value counters() {
  return parsed(
      &Options::counters, "path,...", "",
      [](std::string_view typed) { return std::optional(split(typed, ',')); },
      [](const std::vector<std::string>& names) { return join(names, ","); });
}

// clang-format off
OptionGroup peer_options() {
  return {"Peer", {
    {.name = "loopback", .value = flag(&Options::loopback),
     .help = "Run both ends on this machine, on different cores, and print the client's result",
     .raw_help = "Run both ends here, inventing the addresses. With -d soft0, over a private veth pair"},
    {.name = "port", .letter = 'p', .value = integer(&Options::tcp_port, {1, 65535}),
     .tools = verbs, .elsewhere = Elsewhere::noted,
     .help = "TCP port of the control connection", .fallback = always<defaults::tcp_port>},
    {.name = "timeout", .value = seconds(&Options::timeout, 100ms),
     .help = "Give up after this long without progress, or without reaching the server",
     .fallback = always<defaults::timeout.count()>},
    {.name = "peer-dev", .value = text(&Options::peer_device, "device"), .tools = traffic, .level = Level::real_kernel,
     .help = "With --loopback, the device of the other end (default: the same)"},
    {.name = "bind_source_ip", .value = text(&Options::source_address, "address"), .tools = verbs, .elsewhere = Elsewhere::noted,
     .help = "Connect from this address, or listen on it"},
    {.name = "ipv6-addr", .value = flag(&Options::ipv6_control), .tools = verbs, .elsewhere = Elsewhere::noted,
     .help = "Look the host up, or listen, over IPv6"},
    {.name = "reversed", .value = flag(&Options::reversed), .tools = traffic, .elsewhere = Elsewhere::noted, .scope = Scope::shared,
     .help = "Swap who sends. The side with no host still listens", .raw_help = "Swap --server and --client"},
    {.name = "comm_rdma_cm", .letter = 'z', .value = flag(&Options::cm_control), .tools = verbs, .level = Level::real_kernel,
     .help = "Carry the control connection over rdma_cm. Type it on both sides"},
    {.name = "rdma_cm", .letter = 'R', .value = flag(&Options::cm_queues), .tools = verbs, .scope = Scope::matched, .level = Level::real_kernel,
     .help = "Connect the queue pairs through rdma_cm too, as iWARP needs. Type it on both sides"},
    {.name = "retry_count", .value = integer(&Options::retry_count, {0, int_max}), .tools = verbs, .elsewhere = Elsewhere::noted,
     .level = Level::real_kernel, .help = "Retries of rdma_cm's connections", .fallback = always<defaults::retry_count>},
    {.name = "wait_destroy", .value = seconds(&Options::wait_before_release, 0s),
     .help = "After the run, keep the queue pairs for this long"},
  }};
}

OptionGroup path_options() {
  return {"Device and path", {
    {.name = "ib-dev", .letter = 'd', .value = text(&Options::device, "device"),
     .help = "Device to measure (default: the first adapter), or several with commas. soft0 needs no hardware",
     .raw_help = "An adapter (default: the first), any Ethernet interface, or soft0 with --loopback"},
    {.name = "ib-port", .letter = 'i', .value = integer(&Options::device_port, {1, 255}),
     .help = "Port of the device", .fallback = always<defaults::device_port>},
    {.name = "gid-index", .letter = 'x', .value = gid_choice(), .tools = verbs,
     .help = "GID table entry (default: none on InfiniBand; on Ethernet, the best of a kind that both sides have)"},
    {.name = "mtu", .letter = 'm', .value = integer(&Options::mtu_bytes, {0, int_max}, Quantity::bytes),
     .help = "Path MTU: 256, 512, 1024, 2048 or 4096 (default: the port's). The lower side's is used",
     .raw_help = "Largest frame, 64 to 9600 (default: the port's). It is also the default size for bandwidth"},
    {.name = "connection", .letter = 'c', .value = transport(),
     .tools = verbs, .elsewhere = Elsewhere::noted, .scope = Scope::shared,
     .help = "Transport (default RC)"},
    {.name = "sl", .letter = 'S', .value = integer(&Options::service_level, {0, 15}),
     .help = "Service level", .raw_help = "Service level; on an interface, the socket's priority",
     .fallback = always<0>},
    {.name = "qp-timeout", .letter = 'u', .value = integer(&Options::ack_timeout, {0, 31}),
     .tools = verbs, .elsewhere = Elsewhere::noted,
     .help = "Wait 4.096 us * 2^n for an acknowledgement", .fallback = always<defaults::ack_timeout>},
    {.name = "ipv6", .value = flag(&Options::prefers_ipv6_gid), .tools = verbs, .elsewhere = Elsewhere::noted, .level = Level::real_kernel,
     .help = "Prefer a GID that is not an IPv4 address"},
    {.name = "tclass", .value = integer(&Options::traffic_class, {0, int_max}), .tools = verbs, .elsewhere = Elsewhere::noted,
     .level = Level::real_kernel, .help = "Traffic class of the global route header. With -R, -T sets it"},
    {.name = "pkey_index", .value = integer(&Options::pkey_index, {0, 65535}), .tools = verbs, .elsewhere = Elsewhere::noted,
     .level = Level::stand_in, .help = "Partition key table entry", .fallback = always<0>},
    {.name = "dlid", .value = integer(&Options::destination_lid, {0, 65535}), .tools = verbs, .elsewhere = Elsewhere::noted,
     .level = Level::stand_in, .help = "Send to this LID instead of the peer's"},
    {.name = "force-link", .value = link_layer(), .level = Level::stand_in, .help = "Take the port's link layer to be this"},
    {.name = "dualport", .letter = 'O', .value = flag(&Options::dual_port), .tools = verbs_bandwidth, .scope = Scope::shared,
     .level = Level::stand_in, .help = "Use ports 1 and 2, with --qp queue pairs on each"},
    {.name = "mcg", .letter = 'g', .value = flag(&Options::multicast_group), .tools = verbs_sends, .scope = Scope::shared,
     .level = Level::real_kernel, .help = "Send to a multicast group, on UD"},
    {.name = "MGID", .letter = 'M', .value = group(), .tools = verbs_sends, .elsewhere = Elsewhere::noted, .scope = Scope::shared,
     .level = Level::real_kernel, .help = "The group, as 16 numbers joined by ':' or as an IP address"},
    {.name = "connectionless", .value = flag(&Options::connectionless), .tools = verbs_sends, .level = Level::real_kernel,
     .help = "As ib_send_bw -g --run_infinitely, receive with no control connection"},
  }};
}

OptionGroup workload_options() {
  return {"Workload", {
    {.name = "size", .letter = 's', .value = integer(&Options::size_bytes, {1, int_max}, Quantity::bytes),
     .tools = any_size, .elsewhere = Elsewhere::accepted, .scope = Scope::shared,
     .help = "Message size, such as 64, 4k or 1.5M",
     .raw_help = "Frame size, from the destination MAC to the FCS", .fallback = by_tool<defaults::size_bytes>},
    {.name = "all", .letter = 'a', .value = flag(&Options::all_sizes),
     .tools = sweeps, .scope = Scope::shared,
     .help = "Measure every power of two from 2 bytes to 8 MiB"},
    {.name = "iters", .letter = 'n', .value = integer(&Options::iterations, {5, most_messages}),
     .scope = Scope::shared,
     .help = "Messages for each queue pair and size",
     .raw_help = "Frames for each queue pair, over all flows, or rules to create", .fallback = by_tool<defaults::iterations>},
    {.name = "duration", .letter = 'D', .value = seconds(&Options::duration, 1ms),
     .tools = timed, .scope = Scope::shared,
     .help = "Run for this long instead of counting messages"},
    {.name = "margin", .letter = 'f', .value = seconds(&Options::margin, 0s),
     .tools = timed, .elsewhere = Elsewhere::noted, .scope = Scope::shared,
     .help = "Unmeasured time at each end of a timed run (default: a quarter, in whole seconds)"},
    {.name = "warm-up", .value = integer(&Options::warm_up, {0, most_messages}),
     .tools = traffic, .scope = Scope::shared,
     .help = "Send this many unmeasured messages first; 0 counts every sample"},
    {.name = "bidirectional", .letter = 'b', .value = flag(&Options::bidirectional),
     .tools = bandwidth, .scope = Scope::shared,
     .help = "Both sides send, and the result is the sum"},
    {.name = "qp", .letter = 'q', .value = integer(&Options::qps, {1, 16384}),
     .tools = bandwidth, .elsewhere = Elsewhere::refused_above_one, .scope = Scope::shared,
     .help = "Queue pairs", .fallback = always<1>},
    {.name = "atomic_type", .letter = 'A', .value = choice(&Options::atomic, atomic_names),
     .tools = atomics, .scope = Scope::shared,
     .help = "Atomic operation (default FETCH_AND_ADD)"},
    {.name = "run_infinitely", .value = flag(&Options::endless), .tools = {[](Test test) { return test.metric == Metric::bandwidth || test.metric == Metric::latency; }, "the bandwidth and latency tools"}, .scope = Scope::shared,
     .help = "Run until SIGINT, with a row every --duration (default 5 s)"},
    {.name = "write_with_imm", .value = flag(&Options::write_immediate), .tools = writes, .scope = Scope::shared,
     .help = "Write with immediate data, which takes a receive"},
    {.name = "send_with_imm", .value = flag(&Options::send_immediate), .tools = verbs_sends, .scope = Scope::shared,
     .help = "Send with immediate data"},
    {.name = "latency_gap", .value = integer(&Options::think_time_us, {0, int_max}), .tools = round_trips,
     .elsewhere = Elsewhere::refused_above_zero, .scope = Scope::shared,
     .help = "Spin for this many microseconds before each request. It is no part of a sample"},
    {.name = "perform_warm_up", .value = flag(&Options::own_warm_up), .tools = one_sided_bandwidth, .elsewhere = Elsewhere::noted,
     .help = "Before each size, send one unmeasured --tx-depth"},
  }};
}

OptionGroup queue_options() {
  return {"Queues", {
    {.name = "tx-depth", .letter = 't', .value = integer(&Options::send_depth, {1, 15000}),
     .tools = streams, .elsewhere = Elsewhere::accepted,
     .help = "Sends that may be in flight on each queue pair", .fallback = by_tool<defaults::send_depth>},
    {.name = "rx-depth", .letter = 'r', .value = integer(&Options::receive_depth, {1, 16384}),
     .tools = pushes, .elsewhere = Elsewhere::accepted,
     .help = "Receives kept posted on each queue. Type it on the side that receives", .fallback = always<defaults::receive_depth>},
    {.name = "cq-mod", .letter = 'Q', .value = integer(&Options::cq_moderation, {1, 1024}),
     .tools = bandwidth, .elsewhere = Elsewhere::accepted,
     .help = "Ask for one completion in this many sends (default 100, and 1 above 8 KiB)"},
    {.name = "post_list", .letter = 'l', .value = integer(&Options::post_list, {1, 15000}),
     .tools = streams, .elsewhere = Elsewhere::refused_above_one,
     .help = "Sends for each doorbell", .fallback = always<1>},
    {.name = "inline_size", .letter = 'I', .value = integer(&Options::inline_bytes, {0, 1024}, Quantity::bytes),
     .tools = pushes,
     .help = "Send messages up to this size inline (default: by device for latency, else 0)"},
    {.name = "outs", .letter = 'o', .value = integer(&Options::outstanding_reads, {-int_max, int_max}),
     .tools = fetches,
     .help = "Requests that each queue pair may have at the peer (default: the most that both allow)"},
    {.name = "use-srq", .value = flag(&Options::shared_receive_queue),
     .tools = verbs_sends, .scope = Scope::shared,
     .help = "Receive through one shared receive queue"},
    {.name = "events", .letter = 'e', .value = flag(&Options::events), .tools = traffic,
     .help = "Sleep on completion events instead of polling. A write needs --write_with_imm",
     .raw_help = "Sleep on completion events instead of polling"},
    {.name = "vector", .letter = 'X', .value = integer(&Options::vector, {0, 2048}), .tools = traffic, .level = Level::stand_in,
     .help = "Completion vector for --events", .fallback = always<0>},
    {.name = "recv_post_list", .value = integer(&Options::receive_list, {1, 16384}), .tools = traffic,
     .elsewhere = Elsewhere::refused_above_one, .help = "Receives for each post", .fallback = always<1>},
    {.name = "cqe_poll", .value = integer(&Options::poll_batch, {1, 65535}), .tools = bandwidth, .elsewhere = Elsewhere::noted,
     .help = "Completions for each poll (default 64)"},
    {.name = "no_lock", .value = flag(&Options::no_lock), .level = Level::stand_in,
     .help = "Make the queues in a thread domain, so that the provider takes no locks"},
    {.name = "use_old_post_send", .value = flag(&Options::uses_post_send),
     .tools = verbs, .elsewhere = Elsewhere::accepted,
     .help = "Post with ibv_post_send instead of the ibv_wr_* calls"},
    {.name = "disable_dynamic_polling", .value = flag(&Options::fixed_poll_batch),
     .tools = bandwidth, .elsewhere = Elsewhere::accepted,
     .help = "Never needed: the poll batch is fixed"},
    {.name = "no_enhanced_reorder", .value = flag(&Options::no_enhanced_reorder),
     .tools = verbs, .elsewhere = Elsewhere::accepted, .level = Level::stand_in,
     .help = "Consume receives in order, even where both sides' mlx5 adapters need not"},
  }};
}

OptionGroup report_options() {
  return {"Report", {
    {.name = "format", .value = choice(&Options::format, format_names),
     .help = "What stdout carries (default table)"},
    {.name = "save", .value = text(&Options::save_path, "file"),
     .help = "Also write the whole result there as JSON"},
    {.name = "details", .value = flag(&Options::details),
     .help = "After the table: counts and loss, and for latency the percentiles and a histogram",
     .raw_help = "After the table: loss, stray frames, percentiles, and each flow, the worst first"},
    {.name = "output", .value = choice(&Options::one_figure, figure_names),
     .help = "Print only this figure, one number for each result"},
    {.name = "report_gbits", .value = flag(&Options::gigabits),
     .tools = bandwidth, .elsewhere = Elsewhere::accepted,
     .help = "Report in Gbit/s (10^9) instead of MiB/s (2^20)"},
    {.name = "noPeak", .letter = 'N', .value = flag(&Options::no_peak), .tools = bandwidth,
     .help = "Print 0.00 for the peak"},
    {.name = "report-cycles", .letter = 'C', .value = flag(&Options::cycles), .tools = latency,
     .help = "Report in ticks of the cycle counter instead of microseconds"},
    {.name = "report-histogram", .letter = 'H', .value = flag(&Options::list_sorted), .tools = latency,
     .help = "List the samples, sorted"},
    {.name = "report-unsorted", .letter = 'U', .value = flag(&Options::list_unsorted), .tools = latency,
     .help = "List the samples in time order"},
    {.name = "out_json", .value = flag(&Options::perftest_json),
     .help = "Also write the last row to a file, in perftest's JSON"},
    {.name = "out_json_file", .value = text(&Options::perftest_json_path, "file"),
     .help = "The file for --out_json (default perftest_out.json)"},
    {.name = "CPU-freq", .letter = 'F', .value = flag(&Options::any_cpu_frequency),
     .help = "Never needed: the clock does not depend on the CPU's frequency"},
    {.name = "report-both", .value = flag(&Options::report_both), .tools = bandwidth, .elsewhere = Elsewhere::accepted,
     .help = "With -b, also show each direction"},
    {.name = "report-per-port", .value = flag(&Options::report_per_port), .tools = verbs_bandwidth, .scope = Scope::shared,
     .level = Level::stand_in, .help = "With -O in a timed run, add columns for each port"},
    {.name = "report-counters", .letter = 'W', .value = counters(), .tools = verbs, .level = Level::real_kernel,
     .help = "After each row, the change in these counters of the port, such as hw_counters/out_of_buffer"},
    {.name = "cpu_util", .value = flag(&Options::cpu_use), .help = "With -D, add a column for the whole machine's CPU use"},
    {.name = "limit_bw", .letter = 'w', .value = bandwidth_floor(),
     .tools = bandwidth, .help = "Fail below this average, in the unit of the table. With -a, the best size counts"},
    {.name = "limit_msgrate", .letter = 'y', .value = real(&Options::least_mpps, "Mpps", 0, "not a number from 0 up"),
     .tools = bandwidth, .help = "Fail below this message rate"},
  }};
}

OptionGroup other_options() {
  return {"Other", {
    {.name = "dry-run", .value = flag(&Options::dry_run),
     .help = "Check the line, print the plan as JSON and exit, opening no device"},
    {.name = "help", .letter = 'h', .value = flag(&Options::help), .help = "Print this help"},
    {.name = "version", .letter = 'V', .value = flag(&Options::version), .help = "Print the version"},
  }};
}
// clang-format on

}  // namespace

std::string Option::label() const {
  return letter == 0 ? fmt::format("--{}", name) : fmt::format("--{} (-{})", name, letter);
}

OptionHelp Option::help_in(Test test) const {
  std::string text(test.raw && !raw_help.empty() ? raw_help : help);
  if (fallback != nullptr) text += fmt::format(" (default {})", fallback(test));
  if (scope == Scope::shared && !test.raw) text += " *";
  return {std::string(name), letter,
          value.placeholder_in != nullptr ? value.placeholder_in(test) : value.placeholder, text};
}

void Option::store(Options& options, std::string_view typed) const {
  if (!needs.is_present)
    throw Error(label() + " is a perftest option that this build does not have",
                fmt::format("it needs {}", needs.name));
  try {
    value.store(options, typed);
  } catch (const Error& problem) {
    throw Error(fmt::format("{} cannot be '{}'", label(), printable(typed, longest_shown)),
                problem.what());
  }
}

std::span<const OptionGroup> option_groups() {
  static const std::array groups{peer_options(),      address_options(), path_options(),
                                 workload_options(),  study_options(),   application_options(),
                                 frame_options(),     flow_options(),    rate_options(),
                                 queue_options(),     memory_options(),  gpu_options(),
                                 placement_options(), report_options(),  obsolete_options(),
                                 planned_options(),   other_options()};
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
