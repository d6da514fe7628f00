#include <span>
#include <utility>

#include "options/features/features.h"
#include "workload/thread_plan.h"

namespace perftest {

namespace {

using namespace tools;

constexpr std::uint32_t default_receive_depth = 512;
constexpr std::uint32_t default_moderation = 100;
// A group waits a round trip for its completion, so several must fit in the send queue.
constexpr std::uint32_t default_fabric_moderation = 32;
// A timed run counts whole groups, so each must be a small part of it even on a slow link.
constexpr std::uint32_t largest_fabric_group_bytes = 128 * 1024;
constexpr std::uint32_t largest_moderated_bytes = 8192;

void check_depths(const Options& options) {
  refuse_if(options.test.fetches() && options.receive_depth.value_or(1) > 1,
            "--rx-depth (-r) is only for the send tools");
}

std::uint32_t at_most(std::uint64_t value, std::uint64_t limit) {
  return static_cast<std::uint32_t>(std::min(value, limit));
}

// A default is lowered to what the device has room for, but a given value is refused.
std::uint32_t fit(std::uint32_t depth, std::uint32_t room, bool given, std::string_view label,
                  const Capabilities& capabilities) {
  if (room == 0 || (given && depth > room))
    throw Error(
        fmt::format("{} of {} is too deep", label, depth),
        fmt::format("{} has room for {} with these queue pairs", capabilities.device, room));
  return std::min(depth, room);
}

void note_change(const Planning& planning, std::string_view option,
                 std::optional<std::uint32_t> given, std::uint32_t used, std::string_view reason) {
  planning.note(given && *given != used,
                fmt::format("{} {} becomes {}, {}", option, given.value_or(0), used, reason));
}

// libfabric completes every message that is not injected, in any order.
std::uint32_t fabric_moderation(const Options& options, const StreamPlan& stream,
                                std::uint32_t size) {
  const Queues& queues = stream.queues;
  const bool is_injected =
      size <= queues.inline_bytes && queues.post_list == 1 && queues.num_sge == 1;
  if (!is_injected && !stream.needs_acknowledgements()) return 1;
  if (options.cq_moderation) return *options.cq_moderation;
  if (queues.post_list > 1) return queues.post_list;
  if (options.rate_limit) return stream.needs_acknowledgements() ? 2 : 1;
  if (is_injected) return default_fabric_moderation;
  return std::clamp(largest_fabric_group_bytes / size, 2U, default_fabric_moderation);
}

std::uint32_t wanted_moderation(const Planning& planning, std::uint32_t size) {
  const Options& options = planning.options;
  if (options.test.is_latency() || planning.capabilities.signals_every_send ||
      (options.verifies() && !options.test.raw))
    return 1;
  if (planning.stream.fabric) return fabric_moderation(options, planning.stream, size);
  if (options.cq_moderation) return *options.cq_moderation;
  if (const std::uint32_t list = options.post_list.value_or(1); list > 1) return list;
  // A slow stream's completions must not come in large groups.
  if (options.rate_limit || options.loss_goal_percents) return 1;
  // Upstream decides this for a raw tool's default size of 64 KiB, before cutting it to a frame.
  const bool large =
      (size > largest_moderated_bytes || (options.test.raw && !options.size_bytes)) &&
      !options.events;
  return large ? 1 : default_moderation;
}

std::optional<std::string> why_one_at_a_time(const StreamPlan& stream) {
  if (!stream.fabric || stream.workload.test.verb != Verb::atomic) return std::nullopt;
  if (!stream.fabric->agreed.overlaps_atomics)
    return "rxd before libfabric 2.5 crashes with several atomics in flight";
  // What an atomic returns can be checked only if they are carried out in order.
  if (stream.workload.verifies && !stream.fabric->agreed.orders_atomics)
    return "--verify needs FI_ORDER_ATOMIC_WAW, which the provider lacks";
  return std::nullopt;
}

void plan_sending(const Planning& planning) {
  const auto& [options, side, capabilities, own, peer, agreed, plan, stream] = planning;
  Queues& queues = stream.queues;
  const Workload& workload = stream.workload;
  const std::uint32_t list = queues.post_list;
  std::uint32_t depth = options.send_depth.value_or(
      std::max(options.loads ? defaults::send_depth({.metric = Metric::bandwidth})
                             : defaults::send_depth(workload.test),
               list));
  if (depth < list)
    throw Error(
        fmt::format("--post_list (-l) of {} does not fit a --tx-depth (-t) of {}", list, depth));
  if (!workload.timing) depth = at_most(depth, std::max<std::uint64_t>(workload.iterations, list));

  const std::uint64_t fewest = wanted_moderation(planning, workload.largest_size());
  const std::uint32_t room =
      at_most(capabilities.max_completions / workload.qps * fewest, capabilities.max_queue_depth);
  depth = fit(depth, room, options.send_depth || room < list, "--tx-depth (-t)", capabilities);
  note_change(planning, "--tx-depth", options.send_depth, depth, "the number of messages");

  if (const auto reason = why_one_at_a_time(stream)) {
    if (list > 1) throw Error("--post_list (-l) cannot run", *reason).as_unsupported();
    note_change(planning, "--tx-depth", std::exchange(depth, 1), 1, "as " + *reason);
  }
  if (stream.fabric && workload.test.fetches()) queues.outstanding_reads = depth;
  queues.send_depth = depth;
  queues.send_completions =
      at_most(std::uint64_t{depth} * workload.qps, capabilities.max_completions);
  for (const std::uint32_t size : workload.sizes)
    queues.cq_moderation.push_back(std::min(wanted_moderation(planning, size), depth));

  const std::uint32_t moderation = queues.cq_moderation.front();
  note_change(planning, "--cq-mod", options.cq_moderation, moderation,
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
  // These steering rules also deliver copies and foreign frames, each of which takes a receive.
  if (workload.test.raw && (options.sniffer || options.promiscuous)) return depth;
  // Nothing holds an unreliable sender back, so as many receives as possible are posted at once.
  constexpr std::uint32_t least_shared_depth = 100;
  if (!workload.reliable() && !workload.test.raw && !options.receive_depth)
    depth = unreliable_depth;
  depth = at_most(depth, workload.iterations * (shared ? workload.qps : 1));
  const bool is_short = !workload.reliable() && shared && workload.iterations <= least_shared_depth;
  return is_short ? std::max(depth, least_shared_depth) : depth;
}

std::uint32_t wanted_receive_depth(const Options& options, const Workload& workload, bool shared) {
  // A provider keeps its receives in software, where a long queue only costs cache misses.
  const bool needs_few = options.uses_fabric && workload.test.is_latency() && workload.reliable();
  std::uint32_t depth = options.receive_depth.value_or(needs_few ? 2 : default_receive_depth);
  if ((workload.has_two_ends() && !options.shared_receive_queue) ||
      (shared && options.server_limits))
    depth = std::max(depth, workload.qps);
  if (shared && depth < workload.qps)
    throw Error(fmt::format("--use-srq with an --rx-depth (-r) of {} cannot serve {} queue pairs",
                            depth, workload.qps),
                {}, "raise -r to at least -q");
  if (!workload.timing) depth = depth_for_count(options, workload, shared, depth);
  // Receive credits cross the control connection, so a shallow queue would hold the rate down.
  if (workload.timing && workload.has_rate_limit && workload.reports_arrivals &&
      !workload.test.raw && !options.receive_depth)
    depth = std::max(depth, unreliable_depth);
  // A ping-pong replaces a receive only after it has answered, so it needs two, or two lists.
  if (workload.test.is_latency()) depth = std::max(depth, 2 * options.receive_list.value_or(0));
  if (depth % 2 == 1 && (!workload.all_sizes || depth == 1)) ++depth;
  return depth;
}

void plan_receiving(const Planning& planning) {
  const auto& [options, side, capabilities, own, peer, agreed, plan, stream] = planning;
  Queues& queues = stream.queues;
  const Workload& workload = stream.workload;
  if (!workload.is_two_sided()) {
    note_change(planning, "--rx-depth", options.receive_depth, queues.receive_depth,
                "as this tool posts no receives");
    return;
  }
  const bool shared = queues.shared_receive_queue;
  std::uint32_t depth = wanted_receive_depth(options, workload, shared);
  // A list arrives all at once, so a shallower queue would itself cause loss.
  const bool is_below_list =
      workload.reports_arrivals && stream.role.receives && depth < peer->post_list;
  if (is_below_list) depth = peer->post_list;

  if (stream.role.receives) {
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
  note_change(planning, "--rx-depth", options.receive_depth, depth,
              is_below_list ? "to hold the sender's --post_list"
                            : "to be even and to suit the number of messages");
  queues.receive_depth = depth;
  if (stream.role.receives && queues.receive_list > depth / (shared ? workload.qps : 1))
    throw Error(fmt::format("--recv_post_list of {} does not fit an --rx-depth (-r) of {}",
                            queues.receive_list, depth));
  if (queues.has_counters) refuse_beyond_credits(workload, queues);
}

// The number of slots in the ring decides the queue depths.
void fit_to_rings(const Planning& planning, std::span<const SlotRing> rings) {
  const auto& [options, side, capabilities, own, peer, agreed, plan, stream] = planning;
  Queues& queues = stream.queues;
  const Workload& workload = stream.workload;
  const std::uint32_t receives =
      receives_for(workload, std::ranges::max(rings, {}, &SlotRing::slots),
                   workload.is_two_sided() ? queues.receive_list : 1);
  const std::uint32_t qps = qps_of_thread(workload, 0).count;
  if (workload.echoes() && !stream.role.leads)
    queues.send_depth = queues.send_completions = receives;
  if (workload.is_two_sided()) {
    queues.receive_depth = receives * (queues.shared_receive_queue ? qps : 1);
    queues.receive_completions = receives * qps;
    const std::uint32_t room = queues.shared_receive_queue ? capabilities.max_shared_queue_depth
                                                           : capabilities.max_queue_depth;
    if (stream.role.receives)
      static_cast<void>(fit(queues.receive_depth, room, true, "a receive queue", capabilities));
  }
  note_change(planning, "--rx-depth", options.receive_depth, queues.receive_depth,
              "one for each slot of the ring");
  const std::uint32_t fewest = rings.back().slots;
  if (options.send_depth > fewest && queues.send_depth > fewest && stream.role.leads)
    plan.changes.push_back(
        fmt::format("--tx-depth {} becomes {} at the largest size, the slots of its ring",
                    *options.send_depth, fewest));
  if (const std::uint32_t longest = rings.back().longest_list(); queues.post_list > longest)
    plan.changes.push_back(
        fmt::format("--post_list {} becomes {} at the largest size, half the slots of its ring",
                    queues.post_list, longest));
}

void plan_depths(const Planning& planning) {
  const Workload& workload = planning.stream.workload;
  plan_sending(planning);
  // Nothing is posted to this SRQ, but a DC target stalls unless it has an entry for each QP.
  if (workload.has_two_ends() && !workload.is_two_sided())
    planning.stream.queues.receive_depth =
        std::clamp(planning.capabilities.max_shared_queue_depth, 1U,
                   std::max(workload.qps_on_wire(), planning.options.receive_depth.value_or(1)));
  if (const auto rings = plan_rings(planning.stream, planning.agreed.cache_line_bytes);
      !rings.empty())
    fit_to_rings(planning, rings);
  else
    plan_receiving(planning);
}

}  // namespace

// clang-format off
Feature depths_feature() {
  return {.title = "Queue depths", .options = {
    {.name = "tx-depth", .letter = 't', .value = integer(&Options::send_depth, {1, 15000}),
     .fallback = by_tool<defaults::send_depth>, .tools = streams, .elsewhere = Elsewhere::accepted,
     .setting = {"queues.send_depth", &Queues::send_depth},
     .help = "Sends that may be in flight on each queue pair"},
    {.name = "rx-depth", .letter = 'r', .value = integer(&Options::receive_depth, {1, 16384}),
     .fallback = always<default_receive_depth>, .tools = pushes, .elsewhere = Elsewhere::accepted,
     .setting = {"queues.receive_depth", &Queues::receive_depth},
     .help = "Receives kept posted on each queue. Give it on the side that receives. A reliable latency test on libfabric keeps 2"},
    {.name = "cq-mod", .letter = 'Q', .value = integer(&Options::cq_moderation, {1, 1024}),
     .tools = bandwidth, .elsewhere = Elsewhere::accepted,
     .setting = {"queues.cq_moderation", &Queues::cq_moderation},
     .help = "Ask for one completion in this many sends (default 100, and 1 above 8 KiB; on libfabric, 32 where they are injected, else 1)"},
  }, .check = check_depths, .plan = plan_depths};
}
// clang-format on

}  // namespace perftest
