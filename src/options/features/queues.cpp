
#include "options/features/features.h"

namespace perftest {

namespace {

using namespace tools;

void check_queues(const Options& options) {
  constexpr std::uint32_t most_verbs_inline_bytes = 1024;
  if (options.inline_bytes > most_verbs_inline_bytes && !options.uses_fabric)
    throw Error(fmt::format("--inline_size (-I) cannot be '{}'", *options.inline_bytes),
                fmt::format("on a verbs device it is from 0 to {}", most_verbs_inline_bytes));
  refuse_both(options.events && options.test.verb == Verb::write && options.test.is_latency() &&
                  !options.writes_immediate(),
              "--events (-e)", "ib_write_lat without --write_with_imm",
              "a plain write arrives with no completion");
}

// Under --verify, RC can carry the credits for slots, which atomics do not need. iWARP cannot retry
// a message that finds no receive, and upstream gives credits there for sends alone.
bool needs_counters(const Workload& workload, const Capabilities& capabilities, PeerKind peer) {
  if (workload.checks_streams())
    return workload.transport == Transport::rc && workload.test.verb != Verb::atomic;
  return capabilities.is_iwarp && workload.is_two_sided() && !workload.test.is_latency() &&
         (workload.test.verb == Verb::send || peer != PeerKind::perftest);
}

// Returns the length of each receive.
std::uint32_t receive_bytes(const Workload& workload, bool is_shared, std::uint32_t mtu_bytes) {
  // A write brings its own address. EFA refuses a receive as long as its largest write.
  if (workload.test.verb == Verb::write) return 0;
  const std::uint32_t bytes =
      workload.largest_size() + (workload.transport == Transport::ud ? grh_bytes : 0);
  // mlx5 caches an SRQ's scatter entries better if their lengths are whole packets.
  const std::uint64_t whole_packets = round_up(bytes, mtu_bytes);
  return is_shared && whole_packets <= Capabilities::unlimited
             ? static_cast<std::uint32_t>(whole_packets)
             : bytes;
}

std::uint32_t default_inline(const Options& options, const Workload& workload,
                             InlineDefaults sizes) {
  if (options.num_sge > 1U || options.uses_gpu()) return 0;
  // libfabric's users inject what they can. But such a message has no completion and no flags.
  if (options.uses_fabric)
    return workload.test.fetches() || options.completion || options.post_list > 1U ? 0 : sizes.send;
  if (!workload.test.is_ping_pong()) return 0;
  if (workload.transport == Transport::dc) return std::min(sizes.write, 150U);
  if (workload.test.verb == Verb::write) return sizes.write;
  return workload.transport == Transport::ud ? sizes.datagram : sizes.send;
}

void plan_reads(const Planning& planning) {
  Queues& queues = planning.stream.queues;
  const Transport transport = planning.stream.workload.transport;
  queues.outstanding_reads = transport == Transport::dc ? planning.agreed.dc_outstanding_reads
                                                        : planning.agreed.outstanding_reads;
  const std::int64_t reads = planning.options.outstanding_reads.value_or(0);
  if (!planning.options.test.fetches()) queues.outstanding_reads = 1;
  queues.reads_are_given = reads > 0;
  if (transport == Transport::srd)
    note_no_effect(planning, reads > 0, "--outs",
                   "on SRD, where --tx-depth alone limits the reads");
  else
    planning.note(reads > std::int64_t{queues.outstanding_reads},
                  fmt::format("--outs {} becomes {}, the most that both sides allow", reads,
                              queues.outstanding_reads));
}

void plan_queues(const Planning& planning) {
  const auto& [options, side, capabilities, own, peer, agreed, plan, stream] = planning;
  const Workload& workload = stream.workload;
  Queues& queues = stream.queues;
  const bool is_asked_for = options.experimental || options.verb_type == VerbType::accelerated;
  const bool qp_ex = workload.needs_qp_ex() || ((capabilities.prefers_qp_ex || is_asked_for) &&
                                                !options.uses_post_send && !stream.raw);
  queues.posting = qp_ex ? Posting::qp_ex : Posting::post_send;
  if (stream.fabric) queues.posting = Posting::fabric;
  queues.post_list = options.post_list.value_or(1);
  queues.receive_list = options.receive_list.value_or(1);
  queues.inline_bytes = options.inline_bytes.value_or(
      default_inline(options, workload, capabilities.inline_defaults));
  queues.inline_is_given = options.inline_bytes.has_value();
  if (options.poll_batch && !workload.test.is_latency())
    queues.completions_per_poll = *options.poll_batch;
  queues.has_counters = needs_counters(workload, capabilities, agreed.kind);
  queues.shared_receive_queue = options.shared_receive_queue || workload.has_two_ends();
  queues.events = options.events;
  queues.no_enhanced_reorder = options.no_enhanced_reorder;
  queues.reorders = agreed.reorders && !options.cm_queues && workload.can_be_reordered();
  queues.receive_bytes = receive_bytes(workload, queues.shared_receive_queue, agreed.mtu_bytes);
  queues.may_omit_grh = workload.transport == Transport::ud && !capabilities.counts_grh;
  queues.omits_write_length = workload.test.verb == Verb::write && capabilities.is_iwarp;
  plan_reads(planning);
}

void refuse_broken_lists(const Workload& workload, std::uint32_t list, std::string_view option) {
  const auto check = [&](std::uint64_t messages, std::string_view label) {
    if (messages % list != 0)
      throw Error(
          fmt::format("{} of {} is not a multiple of {}, {}", label, messages, option, list));
  };
  check(workload.iterations, "--iters (-n)");
  check(workload.added_warm_up, "--warm-up");
}

void finish_queues(const Planning& planning) {
  const auto& [options, side, capabilities, own, peer, agreed, plan, stream] = planning;
  const Workload& workload = stream.workload;
  const std::string& device = capabilities.device;
  // Until the peer is heard, either side may turn out to send.
  if (stream.role.sends || (!peer && !stream.raw))
    refuse_broken_lists(workload, stream.queues.post_list, "--post_list (-l)");
  if (stream.role.receives)
    refuse_broken_lists(workload, stream.queues.receive_list, "--recv_post_list");
  const ReorderDepths depths = capabilities.reorder_depths;
  if (const std::uint32_t most = workload.transport == Transport::dc ? depths.dc : depths.rc;
      stream.queues.reorders && stream.queues.receive_depth > most)
    throw Error(fmt::format("--rx-depth (-r) of {} is too deep", stream.queues.receive_depth),
                fmt::format("with enhanced reorder, {} takes {}", device, most),
                "lower it, or give --no_enhanced_reorder");
  if (stream.queues.vector >= std::max(capabilities.vectors, 1U))
    throw Error(fmt::format("--vector (-X) cannot be {}", stream.queues.vector),
                fmt::format("{} has {}", device, capabilities.vectors));
}

}  // namespace

// clang-format off
Feature queues_feature() {
  return {.title = "Posting and polling", .options = {
    {.name = "post_list", .letter = 'l', .value = integer(&Options::post_list, {1, 15000}),
     .neutral = "1", .fallback = always<1>, .tools = streams,
     .setting = {"queues.post_list", &Queues::post_list},
     .help = "Sends that are posted in one call"},
    {.name = "recv_post_list", .value = integer(&Options::receive_list, {1, 16384}), .neutral = "1",
     .fallback = always<1>, .tools = traffic,
     .setting = {"queues.receive_list", &Queues::receive_list},
     .help = "Receives that are posted in one call"},
    {.name = "inline_size", .letter = 'I',
     .value = integer(&Options::inline_bytes, {0, 65536}, Quantity::bytes), .tools = pushes,
     .setting = {"queues.inline_bytes", &Queues::inline_bytes},
     .help = "Send messages up to this size inline (default: by device for latency, else 0; on libfabric, the inject size)"},
    {.name = "outs", .letter = 'o',
     .value = integer(&Options::outstanding_reads, {-int_max, int_max}), .tools = fetches,
     .api = Api::verbs,
     .setting = {"queues.outstanding_reads", &Queues::outstanding_reads},
     .help = "Requests that each queue pair may have at the peer (default: the most that both allow)"},
    {.name = "use-srq", .value = flag(&Options::shared_receive_queue), .tools = verbs_sends,
     .api = Api::verbs,
     .scope = Scope::shared,
     .setting = {"queues.shared_receive_queue", &Queues::shared_receive_queue},
     .help = "Receive through one shared receive queue"},
    {.name = "events", .letter = 'e', .value = flag(&Options::events), .tools = traffic,
     .setting = {"queues.events", &Queues::events},
     .help = "Sleep on completion events instead of polling. In ib_write_lat it needs --write_with_imm",
     .raw_help = "Sleep on completion events instead of polling"},
    {.name = "vector", .letter = 'X', .value = integer(&Queues::vector, {0, 2048}),
     .fallback = always<0>, .tools = traffic,
     .api = Api::verbs, .level = Level::mock, .needs = "events",
     .setting = {"queues.vector"},
     .help = "Completion vector for --events"},
    {.name = "cqe_poll", .value = integer(&Options::poll_batch, {1, 65535}), .tools = bandwidth,
     .elsewhere = Elsewhere::noted,
     .setting = {"queues.poll_batch", &Queues::completions_per_poll},
     .help = "Completions for each poll (default 64)"},
    {.name = "no_lock", .value = flag(&Queues::lockless), .api = Api::verbs, .level = Level::mock,
     .setting = {"queues.lockless"},
     .help = "Make the queues in a thread domain, so that the provider takes no locks"},
    {.name = "use_old_post_send", .value = flag(&Options::uses_post_send), .tools = verbs,
     .elsewhere = Elsewhere::accepted, .api = Api::verbs,
     .setting = {"queues.posting", +[](const StreamPlan& stream) { return json_of(name_in(posting_names, stream.queues.posting)); }},
     .help = "Post with ibv_post_send instead of the ibv_wr_* calls"},
    {.name = "disable_dynamic_polling", .value = flag(), .tools = bandwidth,
     .elsewhere = Elsewhere::accepted,
     .help = "Has no effect: the poll batch is fixed"},
    {.name = "no_enhanced_reorder", .value = flag(&Options::no_enhanced_reorder), .tools = verbs,
     .elsewhere = Elsewhere::accepted, .api = Api::verbs, .level = Level::mock,
     .setting = {"queues.enhanced_reorder", &Queues::reorders},
     .help = "Consume receives in order, even where both sides' mlx5 adapters need not"},
  }, .settings = {
    {"queues.credits", &Queues::has_counters},
  }, .check = check_queues, .plan = plan_queues, .finish = finish_queues};
}
// clang-format on

}  // namespace perftest
