#include "parameters/queue_plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "parameters/defaults.h"
#include "parameters/memory_plan.h"
#include "parameters/thread_plan.h"
#include "util/error.h"
#include "util/mapping.h"

namespace perftest {
namespace {

std::uint32_t at_most(std::uint64_t value, std::uint64_t limit) {
  return static_cast<std::uint32_t>(std::min(value, limit));
}

// A default is lowered to what the device has room for, but a typed value is refused.
std::uint32_t fit(std::uint32_t depth, std::uint32_t room, bool typed, std::string_view label,
                  const Capabilities& capabilities) {
  if (room == 0 || (typed && depth > room))
    throw Error(
        fmt::format("{} of {} is too deep", label, depth),
        fmt::format("{} has room for {} with these queue pairs", capabilities.device, room));
  return std::min(depth, room);
}

void note_change(Plan& plan, std::string_view option, std::optional<std::uint32_t> typed,
                 std::uint32_t used, std::string_view reason) {
  if (typed && *typed != used)
    plan.changes.push_back(fmt::format("{} {} becomes {}, {}", option, *typed, used, reason));
}

std::uint32_t wanted_moderation(const Options& options, const Capabilities& capabilities,
                                std::uint32_t size) {
  if (options.test.is_latency() || capabilities.signals_every_send ||
      (options.verifies() && !options.test.raw))
    return 1;
  if (options.cq_moderation) return *options.cq_moderation;
  if (const std::uint32_t list = options.post_list.value_or(1); list > 1) return list;
  // A slow stream's completions must not come in large groups.
  if (options.rate_limit) return 1;
  // perftest judges a raw tool's default size as 64 KiB, before it is cut to a frame's.
  const bool large =
      (size > defaults::largest_moderated_bytes || (options.test.raw && !options.size_bytes)) &&
      !options.events;
  return large ? 1 : defaults::cq_moderation;
}

void plan_sending(const Options& options, const Capabilities& capabilities, Plan& plan,
                  Queues& queues) {
  const Workload& workload = plan.workload;
  const std::uint32_t list = queues.post_list;
  std::uint32_t depth = options.send_depth.value_or(
      std::max(options.loads ? defaults::send_depth({.metric = Metric::bandwidth})
                             : defaults::send_depth(workload.test),
               list));
  if (depth < list)
    throw Error(
        fmt::format("--post_list (-l) of {} does not fit a --tx-depth (-t) of {}", list, depth));
  if (!workload.timing) depth = at_most(depth, std::max<std::uint64_t>(workload.iterations, list));

  const std::uint64_t fewest = wanted_moderation(options, capabilities, workload.largest_size());
  const std::uint32_t room =
      at_most(capabilities.max_completions / workload.qps * fewest, capabilities.max_queue_depth);
  depth = fit(depth, room, options.send_depth || room < list, "--tx-depth (-t)", capabilities);
  note_change(plan, "--tx-depth", options.send_depth, depth, "the number of messages");

  queues.send_depth = depth;
  queues.send_completions =
      at_most(std::uint64_t{depth} * workload.qps, capabilities.max_completions);
  for (const std::uint32_t size : workload.sizes)
    queues.cq_moderation.push_back(std::min(wanted_moderation(options, capabilities, size), depth));

  const std::uint32_t moderation = queues.cq_moderation.front();
  note_change(plan, "--cq-mod", options.cq_moderation, moderation,
              moderation == depth ? "the send depth" : "as every send is signalled here");
  if (list > 1 && list % moderation != 0)
    throw Error(fmt::format("--post_list (-l) of {} is not a multiple of --cq-mod (-Q), {}", list,
                            moderation));
}

void refuse_beyond_credits(const Workload& workload, const Queues& queues) {
  const std::uint32_t depth = queues.receive_depth;
  if (queues.shared_receive_queue && workload.qps > 1)
    throw Error("--use-srq cannot run with a --qp (-q) above 1 on iWARP",
                "each queue pair has its own credits")
        .as_unsupported();
  if (queues.receive_list > 1)
    throw Error("--recv_post_list cannot run on iWARP", "a credit is given for each receive")
        .as_unsupported();
  if (queues.post_list > 1 && queues.post_list >= depth - (depth / 3))
    throw Error(fmt::format(
        "--post_list (-l) of {} needs more credits than an --rx-depth (-r) of {} gives on iWARP",
        queues.post_list, depth));
}

constexpr std::uint32_t unreliable_depth = 16000;

std::uint32_t depth_for_count(const Options& options, const Workload& workload, bool shared,
                              std::uint32_t depth) {
  // These rules also bring copies and strangers' frames, each of which takes a receive.
  if (workload.test.raw && (options.sniffer || options.promiscuous)) return depth;
  // Nothing holds an unreliable sender back, so as much of the run as may be is posted at once.
  constexpr std::uint32_t least_shared_depth = 100;
  if (!workload.reliable() && !workload.test.raw && !options.receive_depth)
    depth = unreliable_depth;
  depth = at_most(depth, workload.iterations * (shared ? workload.qps : 1));
  const bool is_short = !workload.reliable() && shared && workload.iterations <= least_shared_depth;
  return is_short ? std::max(depth, least_shared_depth) : depth;
}

std::uint32_t wanted_receive_depth(const Options& options, const Workload& workload, bool shared) {
  std::uint32_t depth = options.receive_depth.value_or(defaults::receive_depth);
  if ((workload.has_two_ends() && !options.shared_receive_queue) ||
      (shared && options.server_limits))
    depth = std::max(depth, workload.qps);
  if (shared && depth < workload.qps)
    throw Error(fmt::format("--use-srq with an --rx-depth (-r) of {} cannot serve {} queue pairs",
                            depth, workload.qps),
                {}, "raise -r to at least -q");
  if (!workload.timing) depth = depth_for_count(options, workload, shared, depth);
  // Receive credits cross the control connection, so a shallow queue would hold the rate down.
  if (workload.timing && workload.is_paced && workload.reports_arrivals && !workload.test.raw &&
      !options.receive_depth)
    depth = std::max(depth, unreliable_depth);
  // A ping-pong replaces a receive only after it has answered, so it needs two, or two lists.
  if (workload.test.is_latency()) depth = std::max(depth, 2 * options.receive_list.value_or(0));
  if (depth % 2 == 1 && (!workload.all_sizes || depth == 1)) ++depth;
  return depth;
}

void plan_receiving(const Options& options, const Capabilities& capabilities, Plan& plan,
                    Queues& queues) {
  const Workload& workload = plan.workload;
  if (!workload.is_two_sided()) {
    note_change(plan, "--rx-depth", options.receive_depth, queues.receive_depth,
                "as this tool posts no receives");
    return;
  }
  const bool shared = queues.shared_receive_queue;
  std::uint32_t depth = wanted_receive_depth(options, workload, shared);

  if (plan.role.receives) {
    if (shared && capabilities.max_shared_queue_depth == 0)
      throw Error("--use-srq cannot run", capabilities.device + " has no shared receive queues")
          .as_unsupported();
    const std::uint32_t queue_count = shared ? 1 : workload.qps;
    const std::uint32_t room =
        std::min(capabilities.max_completions / queue_count,
                 shared ? capabilities.max_shared_queue_depth : capabilities.max_queue_depth);
    depth = fit(depth, room, options.receive_depth || (shared && room < workload.qps),
                "--rx-depth (-r)", capabilities);
    queues.receive_completions = depth * queue_count;
  }
  note_change(plan, "--rx-depth", options.receive_depth, depth,
              "to be even and to suit the number of messages");
  queues.receive_depth = depth;
  if (plan.role.receives && queues.receive_list > depth / (shared ? workload.qps : 1))
    throw Error(fmt::format("--recv_post_list of {} does not fit an --rx-depth (-r) of {}",
                            queues.receive_list, depth));
  if (queues.has_counters) refuse_beyond_credits(workload, queues);
}

// The ring decides the depths.
void fit_to_rings(const Options& options, const Capabilities& capabilities,
                  std::span<const SlotRing> rings, Plan& plan, Queues& queues) {
  const Workload& workload = plan.workload;
  const std::uint32_t receives =
      receives_for(workload, std::ranges::max(rings, {}, &SlotRing::slots),
                   workload.is_two_sided() ? queues.receive_list : 1);
  const std::uint32_t qps = qps_of_thread(workload, 0).count;
  if (workload.echoes() && !plan.role.leads) queues.send_depth = queues.send_completions = receives;
  if (workload.is_two_sided()) {
    queues.receive_depth = receives * (queues.shared_receive_queue ? qps : 1);
    queues.receive_completions = receives * qps;
    const std::uint32_t room = queues.shared_receive_queue ? capabilities.max_shared_queue_depth
                                                           : capabilities.max_queue_depth;
    if (plan.role.receives)
      static_cast<void>(fit(queues.receive_depth, room, true, "a ring", capabilities));
  }
  note_change(plan, "--rx-depth", options.receive_depth, queues.receive_depth,
              "one for each slot of the ring");
  const std::uint32_t fewest = rings.back().slots;
  if (options.send_depth > fewest && queues.send_depth > fewest && plan.role.leads)
    plan.changes.push_back(
        fmt::format("--tx-depth {} becomes {} at the largest size, the slots of its ring",
                    *options.send_depth, fewest));
  if (const std::uint32_t longest = rings.back().longest_list(); queues.post_list > longest)
    plan.changes.push_back(
        fmt::format("--post_list {} becomes {} at the largest size, half the slots of its ring",
                    queues.post_list, longest));
}

// Under --verify, RC can carry the credits for slots, which atomics do not need. iWARP cannot retry
// a message that finds no receive, and upstream gives credits there for sends alone.
bool needs_counters(const Workload& workload, const Capabilities& capabilities, PeerKind peer) {
  if (workload.checks_streams())
    return workload.transport == Transport::rc && workload.test.verb != Verb::atomic;
  return capabilities.is_iwarp && workload.is_two_sided() && !workload.test.is_latency() &&
         (workload.test.verb == Verb::send || peer != PeerKind::perftest);
}

// The room of each receive.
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

std::uint32_t default_inline(const Workload& workload, InlineDefaults sizes) {
  if (!workload.test.is_ping_pong()) return 0;
  if (workload.transport == Transport::dc) return std::min(sizes.write, 150U);
  if (workload.test.verb == Verb::write) return sizes.write;
  return workload.transport == Transport::ud ? sizes.datagram : sizes.send;
}

}  // namespace

Queues plan_queues(const Options& options, const Capabilities& capabilities, const Offer& agreed,
                   Plan& plan) {
  const Workload& workload = plan.workload;
  const bool is_asked_for = options.experimental || options.verb_type == VerbType::accelerated;
  const bool qp_ex = workload.needs_qp_ex() || ((capabilities.prefers_qp_ex || is_asked_for) &&
                                                !options.uses_post_send && !plan.raw);
  Queues queues{.post_list = options.post_list.value_or(1),
                .inline_bytes = options.inline_bytes.value_or(
                    options.num_sge > 1U || options.uses_gpu()
                        ? 0
                        : default_inline(plan.workload, capabilities.inline_defaults)),
                .inline_is_typed = options.inline_bytes.has_value(),
                .posting = qp_ex ? Posting::qp_ex : Posting::post_send,
                .receive_list = options.receive_list.value_or(1),
                .completions_per_poll = workload.test.is_latency()
                                            ? Queues::poll_batch
                                            : options.poll_batch.value_or(Queues::poll_batch),
                .vector = options.vector.value_or(0),
                .lockless = options.no_lock,
                .has_counters = needs_counters(workload, capabilities, agreed.kind),
                .shared_receive_queue = options.shared_receive_queue || workload.has_two_ends(),
                .events = options.events,
                .no_enhanced_reorder = options.no_enhanced_reorder,
                .num_sge = options.num_sge.value_or(1)};
  plan_sending(options, capabilities, plan, queues);
  // Nothing is posted to this SRQ, but a DC target stalls unless it has an entry for each QP.
  if (workload.has_two_ends() && !workload.is_two_sided())
    queues.receive_depth =
        std::clamp(capabilities.max_shared_queue_depth, 1U,
                   std::max(workload.qps_on_wire(), options.receive_depth.value_or(1)));
  if (const auto rings = plan_rings(workload, agreed.cache_line_bytes); !rings.empty())
    fit_to_rings(options, capabilities, rings, plan, queues);
  else
    plan_receiving(options, capabilities, plan, queues);
  queues.receive_bytes = receive_bytes(workload, queues.shared_receive_queue, agreed.mtu_bytes);
  queues.may_omit_grh = workload.transport == Transport::ud && !capabilities.counts_grh;
  queues.omits_write_length = workload.test.verb == Verb::write && capabilities.is_iwarp;
  return queues;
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

}  // namespace perftest
