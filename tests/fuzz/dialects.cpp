// The input is all that a client sends, in whichever dialect its greeting chooses.
#include <sys/socket.h>

#include "control/dialect.h"

namespace perftest {
namespace {

void converse(Dialect& peer) {
  Request request;
  request.test =
      test_named(peer.tool_wanted().value_or("")).value_or(Test{Verb::write, Metric::bandwidth});
  request.ceilings = Ceilings{.qps = 4};
  if (request.test.raw) return;
  Introduction theirs = peer.introduce({.offer = make_offer(request, {})});
  const Plan plan = make_plan(request, Side::server, {}, theirs.offer);
  peer.agree(plan, theirs.offer);
  static_cast<void>(peer.exchange_addresses(std::vector<QpAddress>(plan.workload.qps_on_wire())));
  peer.connected();
  static_cast<void>(peer.ready({}));
  static_cast<void>(peer.exchange_tallies({}, {}));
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
  Pulses pulses;
  try {
    const auto peer = answer_client(std::move(server), greeting,
                                    {.side = Side::server,
                                     .timeout = std::chrono::seconds(1),
                                     .stop = &stop,
                                     .pulses = &pulses});
    // As the watchdog would: once for the bytes, and once for their end.
    peer->attend();
    peer->attend();
    converse(*peer);
  } catch (const Error&) {
    return 0;  // anything else is a fault
  }
  return 0;
}
