
#include "options/features/features.h"

namespace perftest {

namespace {

Role plan_role(const Workload& workload, Side side, bool reversed, PeerKind peer) {
  const Test test = workload.test;
  const bool client = (side == Side::client) != reversed;
  const bool both_ways = workload.bidirectional || test.is_ping_pong();
  // In perftest's write ping-pong, the server writes first.
  const bool server_leads =
      peer == PeerKind::perftest && test.is_latency() && test.verb == Verb::write;
  return {.side = side,
          .peer = peer,
          .sends = client || both_ways,
          .receives = workload.is_two_sided() && (!client || both_ways),
          .leads = workload.bidirectional || client != server_leads,
          .drives = client,
          .checks = workload.checks_streams() && (!client || both_ways)};
}

// With no control connection to start it, a server's own stream waits for the client's.
Role plan_raw_role(const Workload& workload, const RawPlan& raw, Side side, bool reversed,
                   PeerKind peer) {
  if (!workload.test.moves_frames())
    return {.side = side, .peer = peer, .sends = true, .leads = true};
  const bool client = (side == Side::client) != reversed;
  const bool both_ways = workload.bidirectional || workload.test.is_latency();
  return {.side = side,
          .peer = peer,
          .sends = client || both_ways,
          .receives = !client || both_ways,
          .leads = !raw.forwards &&
                   (client || (workload.bidirectional && peer == PeerKind::perftest_ng)),
          .drives = client};
}

// Plans the receiver's reports, which reveal an unreliable stream's loss and keep the sender from
// overrunning the receiver.
void plan_arrival_reports(const Planning& planning) {
  const auto& [options, side, capabilities, own, peer, agreed, plan, stream] = planning;
  Workload& workload = stream.workload;
  const bool is_ours = peer && peer->kind == PeerKind::perftest_ng;
  const bool peer_sends = workload.bidirectional || !stream.role.drives;
  // The raw tools share their --rate_limit.
  workload.has_rate_limit =
      is_ours && planning.is_measured() && !workload.test.raw
          ? (own.is_paced && stream.role.sends) || (peer->is_paced && peer_sends)
          : options.rate_limit.has_value();
  planning.note(
      is_ours && own.is_paced && !workload.has_rate_limit,
      "--rate_limit has no effect on this side, which does not send the stream; give it on the "
      "other");
  if (!is_ours || workload.reliable() || workload.test.is_latency() || workload.checks_streams())
    return;
  const bool targets_confirm =
      (own.confirms_writes || !peer_sends) && (peer->confirms_writes || !stream.role.sends);
  workload.watches_writes = !workload.is_two_sided() && targets_confirm;
  workload.reports_arrivals = workload.is_two_sided() || workload.watches_writes;
}

void plan_delivery(const Planning& planning) {
  const auto& [options, side, capabilities, own, peer, agreed, plan, stream] = planning;
  stream.role = stream.raw
                    ? plan_raw_role(stream.workload, *stream.raw, side,
                                    options.reversed && options.finds_frame_path(), agreed.kind)
                    : plan_role(stream.workload, side, options.reversed, agreed.kind);
  stream.workload.allows_loss = agreed.judges_loss;
  plan_arrival_reports(planning);
  if (peer && stream.needs_proven_address() && (side == Side::server ? own : *peer).asks_for_probe)
    plan.control.probes_client = true;
}

}  // namespace

// clang-format off
Feature delivery_feature() {
  return {.title = "Who sends, and how delivery is confirmed", .settings = {
    {"workload.allows_loss", &Workload::allows_loss, incidental},
  }, .plan = plan_delivery};
}
// clang-format on

}  // namespace perftest
