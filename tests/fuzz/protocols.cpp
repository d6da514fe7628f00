// The input is all that a client sends, in whichever protocol its greeting chooses.
#include <sys/socket.h>

#include "control/control_protocol.h"
#include "options/make_plan.h"

namespace perftest {
namespace {

void converse(ControlProtocol& peer) {
  Options options;
  options.test =
      test_named(peer.tool_wanted().value_or("")).value_or(Test{Verb::write, Metric::bandwidth});
  options.server_limits = ServerLimits{.qps = 4};
  if (options.test.raw) return;
  PeerInfo theirs = peer.exchange_hellos({.offer = make_offer(options, {})});
  const Plan plan = make_plan(options, Side::server, {}, theirs.offer);
  peer.agree(plan, theirs.offer);
  static_cast<void>(
      peer.exchange_addresses(std::vector<QpAddress>(plan.measured().workload.qps_on_wire())));
  peer.connected();
  static_cast<void>(peer.ready({}));
  static_cast<void>(peer.exchange_counts({}, {}));
  static_cast<void>(peer.close({}));
}

}  // namespace
}  // namespace perftest

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace perftest;
  const std::string_view input(data, size);
  const std::string greeting(input.substr(0, greeting_bytes));
  if (!is_greeting(greeting)) return 0;
  auto [client, server] = Channel::pair();
  static_cast<void>(client.write_some(input.substr(greeting_bytes)));
  shutdown(client.descriptor(), SHUT_WR);

  Stop stop;
  ProgressSet progress_set;
  try {
    const auto peer = answer_client(std::move(server), greeting,
                                    {.side = Side::server,
                                     .timeout = std::chrono::seconds(1),
                                     .stop = &stop,
                                     .progress_set = &progress_set});
    // As the watchdog would: once for the bytes, and once for their end.
    peer->poll_peer();
    peer->poll_peer();
    converse(*peer);
  } catch (const Error&) {
    return 0;  // anything else is a fault
  }
  return 0;
}
