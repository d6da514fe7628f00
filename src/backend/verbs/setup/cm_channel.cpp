#include "backend/verbs/setup/cm_channel.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "backend/verbs/setup/cm_link.h"
#include "control/tcp.h"
#include "util/text.h"
#include "util/units.h"

namespace perftest {
namespace {

constexpr std::uint8_t endless_retries = 7;

CmId find_route(const CmEvents& events, const Plan& plan, const Stop& stop, Instant deadline) {
  const Control& control = plan.control;
  const SocketAddress server =
      look_up(*control.host, control.ipv6).front().with_port(control.tcp_port);
  const auto from = [&](const std::optional<SocketAddress>& source) {
    return events.resolve(RDMA_PS_TCP, source, server, std::nullopt, stop, deadline);
  };
  if (control.source) return from(look_up(*control.source, server.is_ipv6()).front());

  const auto& device = plan.measured().path.device;
  if (!plan.measured().path.connects_through_cm || !device) return from(std::nullopt);
  // The routing table's choice stands if it is on the device.
  CmId routed;
  const auto own = events.routes_from(*device, std::nullopt, server.is_ipv6());
  try {
    routed = from(std::nullopt);
  } catch (const Error&) {
    if (own.empty() || stop.raised()) throw;
  }
  if (own.empty() || (routed && route_of(routed.get()).device == *device)) return routed;
  const auto on_port = std::ranges::find(own, plan.measured().path.port, &CmRoute::port);
  return from((on_port == own.end() ? own.front() : *on_port).local.with_port(0));
}

CmChannel connection_on(std::unique_ptr<CmLink> link, pthread_t neighbour) {
  CmRoute route = route_of(link->id());
  return {.channel = CmLink::open(std::move(link), neighbour), .route = std::move(route)};
}

}  // namespace

CmChannel dial_over_cm(const Plan& plan, const Stop& stop, pthread_t neighbour) {
  const Control& control = plan.control;
  const Instant deadline = steady_now() + control.timeout;
  std::string failure = "it did not answer";
  do {
    auto events = std::make_unique<CmEvents>();
    CmId id =
        find_route(*events, plan, stop, std::max(deadline, steady_now() + std::chrono::seconds(2)));
    auto link = std::make_unique<CmLink>(std::move(events), std::move(id));
    rdma_conn_param conn_param{.retry_count = plan.measured().path.retry_count,
                               .rnr_retry_count = endless_retries};
    const auto outcome = ask_to_connect(link->id(), conn_param)
                             ? link->events().await(stop, deadline)
                             : std::nullopt;
    if (outcome && outcome->type == RDMA_CM_EVENT_ESTABLISHED)
      return connection_on(std::move(link), neighbour);
    if (outcome) failure = outcome->describe();
    stop.sleep_until(std::min(deadline, steady_now() + std::chrono::milliseconds(100)));
  } while (steady_now() < deadline);
  throw Error(fmt::format("cannot reach {}:{} through rdma_cm within {}", printable(*control.host),
                          control.tcp_port, show_seconds(control.timeout)),
              failure,
              refusal_advice(control, "to lack -R or -z, which both sides need") +
                  ". If it has ended, see its output");
}

CmListener::CmListener(const Control& control, pthread_t neighbour)
    : neighbour_(neighbour),
      listener_(
          events_.listen(RDMA_PS_TCP, listening_address(control), control.tcp_port, SOMAXCONN)) {}

// A server only answers, so it need not wait for the connection to be established. If that fails,
// the link hangs up.
std::optional<PendingClient> CmListener::accept() {
  const auto request = events_.poll();
  if (!request || request->type != RDMA_CM_EVENT_CONNECT_REQUEST) return std::nullopt;
  auto events = std::make_unique<CmEvents>();
  CmId id(request->id);
  events->adopt(id.get());
  auto link = std::make_unique<CmLink>(std::move(events), std::move(id));
  rdma_conn_param conn_param{.rnr_retry_count = endless_retries};
  if (rdma_accept(link->id(), &conn_param) != 0) return std::nullopt;
  CmChannel connection = connection_on(std::move(link), neighbour_);
  return PendingClient{.channel = std::move(connection.channel),
                       .address = connection.route.peer,
                       .route = connection.route};
}

}  // namespace perftest
