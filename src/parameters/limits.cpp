#include "parameters/limits.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "parameters/refusals.h"
#include "util/error.h"

namespace perftest {

void refuse_beyond_device(const Plan& plan, const Capabilities& capabilities) {
  const auto& device = capabilities.device;
  const Workload& workload = plan.workload;
  if (capabilities.is_iwarp) {
    if (!plan.path.connects_through_cm)
      throw Error(device + " is an iWARP device", "it connects only through rdma_cm",
                  "add -R on both sides");
    if (workload.transport != Transport::rc)
      throw Error(device + " is an iWARP device", "it has only RC", "use -c RC").as_unsupported();
  }
  const ReorderDepths depths = capabilities.reorder_depths;
  if (const std::uint32_t most = workload.transport == Transport::dc ? depths.dc : depths.rc;
      plan.queues.reorders && plan.queues.receive_depth > most)
    throw Error(fmt::format("--rx-depth (-r) of {} is too deep", plan.queues.receive_depth),
                fmt::format("with enhanced reorder, {} takes {}", device, most),
                "lower it, or give --no_enhanced_reorder");
  if (workload.dual_port && capabilities.ports < 2)
    throw Error("--dualport (-O) cannot run", device + " has one port").as_unsupported();
  if (plan.path.pkey_index >= std::max(capabilities.pkeys, 1U))
    throw Error(fmt::format("--pkey_index cannot be {}", plan.path.pkey_index),
                fmt::format("the table of {} has {} entries", device, capabilities.pkeys));
  if (plan.queues.vector >= std::max(capabilities.vectors, 1U))
    throw Error(fmt::format("--vector (-X) cannot be {}", plan.queues.vector),
                fmt::format("{} has {}", device, capabilities.vectors));
  if (plan.workload.test.verb == Verb::atomic && !capabilities.has_atomics)
    throw Error(device + " has no atomic operations", {}, "ib_read_lat and ib_read_bw come nearest")
        .as_unsupported();
  // EFA states no such limit, and is asked in its own way.
  if (workload.test.fetches() && plan.queues.outstanding_reads == 0 &&
      workload.transport != Transport::srd)
    throw Error("one of the two devices takes no reads or atomics").as_unsupported();
  if (workload.qps_on_wire() > capabilities.max_qps)
    throw Error(fmt::format("--qp (-q) of {} is too many", plan.workload.qps),
                fmt::format("{} has {} queue pairs", device, capabilities.max_qps));
  if (plan.output.cycles && !capabilities.has_cycle_counter)
    throw Error("--report-cycles (-C) cannot run", "this machine has no steady cycle counter");
}

void refuse_beyond_gpu(const Plan& plan, const std::optional<Offer>& peer) {
  if (!plan.memory.gpu) return;
  const Workload& workload = plan.workload;
  if (plan.queues.inline_bytes >= workload.sizes.front())
    throw Error(fmt::format("--inline_size (-I) of {} cannot run with GPU memory",
                            plan.queues.inline_bytes),
                "the CPU copies a message that is sent inline", "leave it out");
  if (peer && peer->kind == PeerKind::perftest_ng && !peer->has_gpu &&
      workload.test.is_ping_pong() && !workload.reliable())
    throw Error("an unreliable ping-pong on GPU memory cannot run",
                "the peer numbers its pings in memory", "run the same version on both sides");
}

void refuse_beyond_perftest(const Plan& plan) {
  const Workload& workload = plan.workload;
  const auto refuse = [](const char* option) {
    throw Error(fmt::format("{} needs perftest-ng on both sides", option),
                "the peer is a stock perftest");
  };
  if (workload.threads > 1) refuse("more than one thread or device");
  if (!workload.loads.empty()) refuse("--load");
  if (workload.verifies) refuse("--verify or --data_validation");
  if (workload.timestamps) refuse("--timestamps adapter");
  if (workload.repeat_count > 1) refuse("--repeat");
  if (workload.endless && workload.test.is_latency()) refuse("--run_infinitely in a latency tool");
  if (workload.all_sizes && workload.timing && !workload.sizes_are_listed)
    refuse("--all (-a) with --duration (-D)");
  if (workload.sizes_are_listed) refuse("--sizes");
  if (!plan.background.empty()) refuse("--background");
  if (plan.memory.walk_bytes > 0) refuse("--buffer-size");
  if (plan.memory.offset_bytes > 0) refuse("--offset");
  // It counts what it receives, and it would not send a warm-up of its own.
  const bool peer_takes_part = workload.both_run_loops() || plan.role.passive();
  if (workload.added_warm_up > 0 && peer_takes_part) refuse("--warm-up");
  // It pauses on both sides, or on its own alone, and which cannot be known.
  if (workload.think_time > Duration::zero() && workload.test.is_ping_pong())
    refuse("--latency_gap in a ping-pong");
  if (workload.timing && workload.timing->duration % std::chrono::seconds(1) != Duration::zero())
    refuse("--duration (-D) with a fraction of a second");
}

}  // namespace perftest
