#include <cmath>
#include <set>

#include "options/features/features.h"

namespace perftest {

namespace {

using namespace tools;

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

// RawEth is accepted but not listed, because the tool decides whether a test is raw. Nor are
// libfabric's endpoint types, since scripts run each transport of that list on a verbs device.
Value transport() {
  std::vector<std::string_view> offered;
  for (const Transport each :
       {Transport::rc, Transport::uc, Transport::ud, Transport::xrc, Transport::dc, Transport::srd})
    if (is_built(each)) offered.push_back(name_in(transport_names, each));
  Value value = choice(&Options::transport, transport_names);
  value.placeholder = list_choices(offered);
  value.placeholder_in = transports_of;
  for (const Transport each : endpoint_types) offered.push_back(name_in(transport_names, each));
  value.store = [any = value.store, offered](Options& options, std::string_view input) {
    // libfabric's own tools take the types in lower case.
    for (const Transport each : endpoint_types)
      if (input == lower_case(std::string(name_in(transport_names, each))))
        input = name_in(transport_names, each);
    if (input != name_in(transport_names, Transport::raw) &&
        std::ranges::count(offered, input) == 0)
      refuse_choice(offered);
    any(options, input);
  };
  return value;
}

Value size_list() {
  const auto read = [](std::string_view input) {
    const auto size = [](const std::string& text) {
      return read_integer(text, {1, int_max}, Quantity::bytes);
    };
    std::set<std::uint32_t> sizes;
    for (const std::string& part : split(input, ',')) {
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

void refuse_impossible_verbs(const Options& options) {
  const Test test = options.test;
  refuse_if(options.transport == Transport::raw,
            "--connection (-c) RawEth is only for the raw Ethernet tools");
  refuse_if(options.transport == Transport::uc && test.fetches(),
            "--connection (-c) UC has no reads or atomics", "use -c RC");
  refuse_if(options.transport == Transport::ud && test.verb != Verb::send,
            "--connection (-c) UD has only sends", "use -c RC, or a send tool");
  refuse_if(test.verb == Verb::atomic &&
                options.size_bytes.value_or(defaults::atomic_bytes) != defaults::atomic_bytes,
            "--size (-s) must be 8, the size of an atomic operation");
}

void check_messages(const Options& options) {
  const Test test = options.test;
  if (test.raw) return;
  refuse_impossible_verbs(options);
  const Transport transport = options.transport.value_or(Transport::rc);
  const bool is_srd = transport == Transport::srd;
  const auto name = fmt::format("--connection (-c) {}", name_in(transport_names, transport));
  refuse_both(options.cm_queues && transport != Transport::rc && transport != Transport::ud, name,
              "--rdma_cm (-R)", "rdma_cm connects only RC and UD");
  refuse_both(
      options.uses_post_send && (transport == Transport::dc || (is_srd && test.verb != Verb::send)),
      name, "--use_old_post_send", "ibv_post_send cannot name the destination");
  refuse_both(is_srd && test.verb == Verb::atomic, name, "an atomic tool",
              "SRD has no atomic operations");
  refuse_both(is_srd && options.shared_receive_queue, name, "--use-srq",
              "SRD has no shared receive queues");
  refuse_both(
      is_srd && test.verb == Verb::write && test.is_latency() && !options.writes_immediate(), name,
      "ib_write_lat without --write_with_imm", "bytes may land in any order");
}

std::vector<std::uint32_t> plan_sizes(const Options& options, const Capabilities& capabilities,
                                      const Offer& agreed) {
  const bool datagram = options.transport == Transport::ud || options.multicast_group;
  // EFA's port reports the size limit for sends. The limit for reads and writes is checked later.
  const bool is_beyond_port =
      options.transport == Transport::srd && options.test.verb != Verb::send;
  const std::uint32_t on_port =
      is_beyond_port ? Capabilities::unlimited
                     : std::min(agreed.max_message_bytes, capabilities.max_message_bytes);
  const std::uint32_t limit = datagram ? agreed.mtu_bytes : on_port;
  const std::string device =
      limit < capabilities.max_message_bytes ? "the peer's device" : capabilities.device;
  if (options.all_sizes && !options.endless) {
    if (limit < 2)
      throw Error("--all (-a) cannot run",
                  fmt::format("{} takes messages of at most {} byte", device, limit));
    std::vector<std::uint32_t> sizes;
    for (std::uint32_t size = 2; size <= std::min<std::uint64_t>(limit, 8 * mebibyte); size *= 2)
      sizes.push_back(size);
    return sizes;
  }
  if (const auto largest =
          options.sizes ? std::optional(options.sizes->back()) : options.size_bytes;
      largest > limit)
    throw Error(
        fmt::format("{} of {} is too large", options.sizes ? "--sizes" : "--size (-s)", *largest),
        datagram ? fmt::format("a UD message holds at most the MTU, {} bytes", limit)
                 : fmt::format("{} takes at most {} bytes", device, limit))
        .as_unsupported(options.uses_fabric);
  return options.sizes.value_or(std::vector{
      options.size_bytes.value_or(std::min(defaults::size_bytes(options.test), limit))});
}

void plan_messages(const Planning& planning) {
  const auto& [options, side, capabilities, own, peer, agreed, plan, stream] = planning;
  Workload& workload = stream.workload;
  workload.test = options.test;
  if (stream.raw) {
    workload.transport = Transport::raw;
    workload.sizes = options.sizes.value_or(std::vector{stream.raw->size_bytes});
    if (const auto& mix = options.size_mix)
      workload.sizes = {static_cast<std::uint32_t>(std::lround(mix->mean_bytes()))};
  } else {
    workload.transport =
        options.multicast_group ? Transport::ud : options.transport.value_or(Transport::rc);
    if (const auto& endpoint = capabilities.agreed_endpoint)
      workload.transport = value_named(transport_names, endpoint->type).value();
    if (!capabilities.has_connections && workload.transport != Transport::ud &&
        workload.transport != Transport::srd)
      throw Error(capabilities.device + " has only UD and SRD", {}, "give --connection (-c) SRD")
          .as_unsupported();
    workload.sizes = plan_sizes(options, capabilities, agreed);
  }
  workload.atomic = options.atomic.value_or(AtomicOperation::fetch_and_add);
  workload.all_sizes = (options.all_sizes && !options.endless) || options.sizes;
  workload.sizes_are_listed = options.sizes.has_value();
  workload.bidirectional = options.bidirectional || options.forwards;
  workload.qps =
      std::max(options.qps.value_or(1), options.thread_count()) * (options.dual_port ? 2 : 1);
  workload.immediate = options.has_immediate();
  note_no_effect(planning, options.all_sizes && options.endless, "--all (-a)",
                 "with --run_infinitely, which keeps to one size");
}

void finish_messages(const Planning& planning) {
  const Capabilities& capabilities = planning.capabilities;
  const std::string& device = capabilities.device;
  const Workload& workload = planning.stream.workload;
  if (capabilities.is_iwarp && workload.transport != Transport::rc)
    throw Error(device + " is an iWARP device", "it has only RC", "use -c RC").as_unsupported();
  if (workload.test.verb == Verb::atomic && !capabilities.has_atomics)
    throw Error(device + " has no atomic operations", {}, "ib_read_lat and ib_read_bw come nearest")
        .as_unsupported();
  // EFA reports no limit on outstanding reads, so its support for reads is checked separately.
  if (workload.test.fetches() && planning.stream.queues.outstanding_reads == 0 &&
      workload.transport != Transport::srd)
    throw Error("one of the two devices does not support RDMA reads or atomics").as_unsupported();
  if (workload.qps_on_wire() > capabilities.max_qps)
    throw Error(fmt::format("--qp (-q) of {} is too many", workload.qps),
                fmt::format("{} has {} queue pairs", device, capabilities.max_qps));
  refuse_upstream(planning, workload.all_sizes && workload.timing,
                  "--all (-a) with --duration (-D)");
}

}  // namespace

// clang-format off
Feature messages_feature() {
  return {.title = "Messages", .options = {
    {.name = "connection", .letter = 'c', .value = transport(), .tools = verbs,
     .elsewhere = Elsewhere::noted, .scope = Scope::shared,
     .setting = {"workload.transport", +[](const StreamPlan& stream) { return json_of(name_in(transport_names, stream.workload.transport)); }},
     .help = "Transport (default RC). For libfabric, see its section"},
    {.name = "size", .letter = 's',
     .value = integer(&Options::size_bytes, {1, int_max}, Quantity::bytes),
     .fallback = by_tool<defaults::size_bytes>, .tools = any_size, .elsewhere = Elsewhere::accepted,
     .scope = Scope::shared,
     .setting = {"workload.sizes_bytes", &Workload::sizes, incidental},
     .help = "Message size, such as 64, 4k or 1.5M",
     .raw_help = "Frame size, from the destination MAC to the FCS"},
    {.name = "all", .letter = 'a', .value = flag(&Options::all_sizes), .tools = sweeps,
     .scope = Scope::shared,
     .help = "Measure every power of two from 2 bytes to 8 MiB"},
    {.name = "sizes", .value = size_list(), .tools = any_size, .scope = Scope::shared,
     .peer = Peer::ours,
     .excludes = {{"size", "each says what sizes to measure"},
                  {"all", "each says what sizes to measure"},
                  {"run_infinitely", "an endless run never leaves its first size"}},
     .help = "A row for each size, such as 64,1K,4K..1M. A range doubles"},
    {.name = "bidirectional", .letter = 'b', .value = flag(&Options::bidirectional),
     .tools = bandwidth, .scope = Scope::shared,
     .setting = {"workload.bidirectional", &Workload::bidirectional},
     .help = "Both sides send, and the result is the sum"},
    {.name = "qp", .letter = 'q', .value = integer(&Options::qps, {1, 16384}), .neutral = "1",
     .fallback = always<1>, .tools = bandwidth, .scope = Scope::shared,
     .setting = {"workload.qps", &Workload::qps},
     .help = "Queue pairs"},
    {.name = "atomic_type", .letter = 'A', .value = choice(&Options::atomic, atomic_names),
     .tools = atomics, .scope = Scope::shared,
     .setting = {"workload.atomic", +[](const StreamPlan& stream) { return json_of(stream.workload.test.verb == Verb::atomic ? Json(name_in(atomic_names, stream.workload.atomic)) : Json()); }},
     .help = "Atomic operation (default FETCH_AND_ADD)"},
    {.name = "write_with_imm", .value = flag(&Options::write_immediate), .tools = writes,
     .scope = Scope::shared,
     .setting = {"workload.immediate", &Workload::immediate},
     .help = "Write with immediate data, which takes a receive"},
    {.name = "send_with_imm", .value = flag(&Options::send_immediate), .tools = verbs_sends,
     .scope = Scope::shared,
     .help = "Send with immediate data"},
  }, .check = check_messages, .plan = plan_messages, .finish = finish_messages};
}
// clang-format on

}  // namespace perftest
