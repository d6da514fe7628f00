#include "engine/stream_config.h"

#include <algorithm>

namespace perftest {
namespace {

std::uint64_t iterations_in(const Workload& workload, Step step) {
  return step.is_warm_up ? workload.added_warm_up : workload.iterations;
}

std::optional<Timing> timing_of_round(const Workload& workload, const Step& step) {
  if (step.trial) return Timing{.duration = step.trial->duration};
  return step.is_warm_up ? std::nullopt : workload.timing;
}

// An overload test gets no credits. Nor does a round whose receives are all posted beforehand.
std::uint64_t receive_credits(const StreamPlan& plan, const RoundFacts& round) {
  const Workload& workload = plan.workload;
  const Queues& queues = plan.queues;
  if (!round.step.is_warm_up && workload.tests_overload(0)) return no_limit;
  const std::uint64_t each = iterations_in(workload, round.step);
  const bool is_counted = round.step.is_warm_up || !workload.timing;
  if (const auto room = round.receive_room)
    return is_counted && each * workload.qps <= *room ? no_limit : *room;
  // A shared queue's receives are replaced QP by QP, so it may hold fewer than its depth.
  const std::uint32_t qps = queues.shared_receive_queue ? workload.qps : 1;
  const std::uint32_t per_qp =
      queues.receive_depth / qps / queues.receive_list * queues.receive_list;
  if (is_counted && each <= per_qp) return no_limit;
  const std::uint32_t posted = queues.receive_depth - ((queues.receive_list - 1) * qps);
  return std::max(qps > 1 ? posted / 2 : posted, 1U);
}

SendConfig send_config(const StreamPlan& plan, const RoundFacts& round) {
  const Workload& workload = plan.workload;
  const std::size_t size_index = round.step.size_index;
  SendConfig send{
      .depth = plan.queues.send_depth,
      .list = plan.queues.post_list,
      .signal_every = plan.queues.cq_moderation.at(size_index),
      .drains = workload.rounds() > 1 || workload.verifies || plan.raw ||
                (plan.fabric && plan.fabric->must_be_idle_to_close() &&
                 workload.test.verb == Verb::send && !workload.endless) ||
                (workload.endless && !workload.is_one_endless_round()),
      .counts_when_checked = plan.completes_before_arrival() && workload.verifies,
      .keeps_step_with_receiver = plan.fabric && workload.bidirectional && !workload.reliable()};
  if (!plan.paces.empty() && !round.device_paces &&
      plan.paces.at(size_index).limiter != Limiter::packet_pacing)
    send.pace = plan.paces.at(size_index);
  if (const auto& trial = round.step.trial) {
    Pace& pace = *send.pace;
    pace.per_second = std::min(pace.per_second, trial->per_second * pace.share);
    pace.catches_up = trial->catches_up;
    if (!pace.burst_is_given)
      pace.burst = static_cast<std::uint32_t>(
          round_up(Pace::usual_burst(pace.per_second, send.depth), send.list));
  }
  if (!plan.memory.rings.empty() && workload.loop() == LoopKind::stream) {
    const SlotRing ring = plan.memory.rings.at(size_index);
    send.depth = std::min(send.depth, ring.slots);
    send.list = std::min(send.list, ring.longest_list());
  }
  return send;
}

ReceiveConfig receive_config(const StreamPlan& plan, const RoundFacts& round) {
  const Workload& workload = plan.workload;
  const Queues& queues = plan.queues;
  const std::uint32_t header = workload.transport == Transport::ud ? grh_bytes : 0;
  const bool is_timed = workload.timing && !round.step.is_warm_up;
  ReceiveConfig receive{
      .depth = queues.receive_depth,
      .is_shared = queues.shared_receive_queue,
      .list = queues.receive_list,
      .bytes = queues.receive_bytes - std::min(queues.receive_bytes, header),
      .messages = is_timed ? no_limit
                           : iterations_in(workload, round.step) +
                                 (workload.test.is_latency() ? workload.added_warm_up : 0),
      .may_be_late = workload.all_sizes && !workload.reliable(),
      // Only upstream perftest, which may not compare sizes with us, can send too much.
      .may_be_longer = plan.role.peer != PeerKind::perftest || workload.all_sizes,
      .credits = receive_credits(plan, round)};
  if (plan.memory.rings.empty()) return receive;

  const SlotRing ring = plan.memory.rings.at(round.step.size_index);
  receive.is_exclusive = true;
  receive.is_shared = false;  // Each QP posts its own ring, even to a shared queue.
  receive.depth = receives_for(workload, ring, queues.receive_list);
  if (workload.test.verb == Verb::send)
    receive.bytes =
        static_cast<std::uint32_t>(ring.stride - round_up(header, plan.memory.cache_line_bytes));
  if (keeps_receives_posted(workload)) receive.messages = no_limit;
  return receive;
}

RequestConfig request_config(const StreamPlan& plan, Step step) {
  const Workload& workload = plan.workload;
  RequestConfig requests{.left_out = workload.left_out,
                         .keeps_samples = plan.workload.keeps_samples,
                         .think_time = workload.think_time,
                         .arrivals = workload.arrivals,
                         .load_phase = workload.load_phase,
                         .has_timestamps = workload.timestamps};
  if (!workload.loads.empty()) requests.load = workload.loads.at(step.load_index);
  if (workload.test.metric == Metric::burst_latency) {
    requests.burst = plan.raw->burst;
    requests.messages_per_request = plan.raw->flow_schedule.burst;
  }
  return requests;
}

FlowControl flow_control_of(const StreamPlan& plan) {
  if (plan.workload.checks_streams())
    return plan.queues.has_counters ? FlowControl::verify_counters : FlowControl::verify_reports;
  if (plan.queues.has_counters) return FlowControl::receive_counters;
  return plan.workload.reports_arrivals ? FlowControl::arrival_reports : FlowControl::none;
}

}  // namespace

StreamConfig stream_config(const StreamPlan& plan, const RoundFacts& round) {
  const Workload& workload = plan.workload;
  const Step step = round.step;
  const SendConfig send = send_config(plan, round);
  return {.loop = workload.loop(),
          .role = plan.role,
          .message = {.operation = workload.operation(),
                      .bytes = workload.sizes.at(step.size_index),
                      .has_immediate = workload.immediate,
                      .longest_list = send.list},
          .addresses = plan.addresses(step.size_index),
          .walks_buffer = workload.walks_buffer,
          .slots = plan.memory.rings.empty() ? 0 : plan.memory.rings.at(step.size_index).slots,
          .reliable = workload.reliable(),
          .bidirectional = workload.bidirectional,
          .verifies = workload.verifies,
          .buffering = plan.buffering(),
          .has_gpu = workload.has_gpu,
          .iterations = iterations_in(workload, step),
          .timing = timing_of_round(workload, step),
          .endless = workload.is_one_endless_round() && !step.is_warm_up,
          .added_warm_up = workload.added_warm_up,
          .timeout = plan.progress_timeouts.at(step.size_index),
          .send = send,
          .receive = receive_config(plan, round),
          .requests = request_config(plan, step),
          .poll_batch = plan.queues.completions_per_poll,
          .flow_control = flow_control_of(plan),
          .peer_receive_depth = round.peer_receive_depth,
          .watches_writes = workload.watches_writes,
          .is_paced = workload.is_paced(),
          .tests_overload = workload.tests_overload(step.load_index),
          .counts_ports = workload.per_port && !step.is_warm_up,
          .number = round.number,
          .first_qp = round.first_qp};
}

StreamConfig own_warm_up_config(const StreamPlan& plan, RoundFacts round) {
  round.step.is_warm_up = true;
  StreamConfig config = stream_config(plan, round);
  config.iterations = plan.workload.own_warm_up;
  config.send.pace.reset();
  config.flow_control = FlowControl::none;
  config.watches_writes = false;
  return config;
}

}  // namespace perftest
