#include "host/port_counters.h"

#include <algorithm>
#include <array>

#include "util/text.h"

namespace perftest {
namespace {

struct KnownCounters {
  std::string_view names;  // The names come from the RDMA core, mlx5, bnxt_re, irdma, efa and rxe.
  CounterMeaning meaning;
};

// clang-format off
constexpr auto known_counters = std::to_array<KnownCounters>({
  {"symbol_error", {CounterKind::link, "damaged symbols"}},
  {"link_error_recovery", {CounterKind::link, "recoveries of the link"}},
  {"link_downed", {CounterKind::link, "losses of the link"}},
  {"port_rcv_errors rx_icrc_encapsulated rx_roce_errors", {CounterKind::link, "damaged packets"}},
  {"port_rcv_remote_physical_errors", {CounterKind::link, "packets damaged upstream"}},
  {"local_link_integrity_errors", {CounterKind::link, "lapses of the link's integrity"}},
  {"excessive_buffer_overrun_errors", {CounterKind::link, "overruns of the input buffer"}},
  {"local_ack_timeout_err to_retransmits retrans_timeout_events", {CounterKind::retransmission, "acknowledgements that timed out"}},
  {"packet_seq_err seq_err_naks_rcvd rcvd_seq_err", {CounterKind::retransmission, "gaps that the peer reported"}},
  {"implied_nak_seq_err missing_resp", {CounterKind::retransmission, "missing responses"}},
  {"out_of_sequence oos_drop_count out_of_seq_request", {CounterKind::retransmission, "packets out of sequence"}},
  {"duplicate_request dup_req", {CounterKind::retransmission, "duplicate requests"}},
  {"rnr_nak_retry_err rnr_naks_rcvd rcvd_rnr_err", {CounterKind::retransmission, "sends that found the peer with no receive"}},
  {"out_of_buffer rx_out_of_buffer send_rnr_err", {CounterKind::retransmission, "packets that found no receive"}},
  {"roce_adp_retrans completer_retry_err retrans_pkts tcpRetransSegs RetransSegs", {CounterKind::retransmission, "retransmissions"}},
  {"np_ecn_marked_roce_packets rx_ecn_marked_pkts RxECNMrkd", {CounterKind::congestion, "packets marked by ECN"}},
  {"np_cnp_sent np_cnp_pkts tx_cnp_pkts cnpSent", {CounterKind::congestion, "congestion notices sent"}},
  {"rp_cnp_handled rx_cnp_pkts cnpHandled", {CounterKind::congestion, "congestion notices received"}},
  {"port_xmit_discards", {CounterKind::congestion, "packets discarded before they left"}},
  {"port_xmit_wait", {CounterKind::congestion, "ticks with data waiting to leave"}},
});
// clang-format on

}  // namespace

std::optional<CounterMeaning> meaning_of(std::string_view counter) {
  for (const KnownCounters& known : known_counters)
    if (std::ranges::count(split(known.names, ' '), counter) > 0) return known.meaning;

  // Each Ethernet driver has its own names, with one for each priority.
  const auto has = [&](std::string_view part) {
    return counter.find(part) != std::string_view::npos;
  };
  if (!(has("pause") || has("xoff") || has("pfc")) || has("duration") || has("transition") ||
      has("storm") || has("rx") == has("tx"))
    return std::nullopt;
  return CounterMeaning{CounterKind::pause,
                        has("rx") ? "pause frames received" : "pause frames sent"};
}

}  // namespace perftest
