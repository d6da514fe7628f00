#include "measure/port_counters.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace perftest {
namespace {

struct KnownCounters {
  std::string_view names;  // the core's, and those of mlx5, bnxt_re, irdma, efa and rxe
  CounterMeaning meaning;
};

// clang-format off
constexpr auto known_counters = std::to_array<KnownCounters>({
  {"symbol_error", {Trouble::link, "damaged symbols"}},
  {"link_error_recovery", {Trouble::link, "recoveries of the link"}},
  {"link_downed", {Trouble::link, "losses of the link"}},
  {"port_rcv_errors rx_icrc_encapsulated rx_roce_errors", {Trouble::link, "damaged packets"}},
  {"port_rcv_remote_physical_errors", {Trouble::link, "packets damaged upstream"}},
  {"local_link_integrity_errors", {Trouble::link, "lapses of the link's integrity"}},
  {"excessive_buffer_overrun_errors", {Trouble::link, "overruns of the input buffer"}},
  {"local_ack_timeout_err to_retransmits retrans_timeout_events", {Trouble::retransmission, "acknowledgements that timed out"}},
  {"packet_seq_err seq_err_naks_rcvd rcvd_seq_err", {Trouble::retransmission, "gaps that the peer reported"}},
  {"implied_nak_seq_err missing_resp", {Trouble::retransmission, "missing responses"}},
  {"out_of_sequence oos_drop_count out_of_seq_request", {Trouble::retransmission, "packets out of sequence"}},
  {"duplicate_request dup_req", {Trouble::retransmission, "duplicate requests"}},
  {"rnr_nak_retry_err rnr_naks_rcvd rcvd_rnr_err", {Trouble::retransmission, "sends that found the peer with no receive"}},
  {"out_of_buffer rx_out_of_buffer send_rnr_err", {Trouble::retransmission, "packets that found no receive"}},
  {"roce_adp_retrans completer_retry_err retrans_pkts tcpRetransSegs RetransSegs", {Trouble::retransmission, "retransmissions"}},
  {"np_ecn_marked_roce_packets rx_ecn_marked_pkts RxECNMrkd", {Trouble::congestion, "packets marked by ECN"}},
  {"np_cnp_sent np_cnp_pkts tx_cnp_pkts cnpSent", {Trouble::congestion, "congestion notices sent"}},
  {"rp_cnp_handled rx_cnp_pkts cnpHandled", {Trouble::congestion, "congestion notices received"}},
  {"port_xmit_discards", {Trouble::congestion, "packets discarded before they left"}},
  {"port_xmit_wait", {Trouble::congestion, "ticks with data waiting to leave"}},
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
  return CounterMeaning{Trouble::pause, has("rx") ? "pause frames received" : "pause frames sent"};
}

}  // namespace perftest
