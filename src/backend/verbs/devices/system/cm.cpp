#include "backend/verbs/devices/system/cm.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <bit>
#include <chrono>

#include "util/text.h"

namespace perftest {

void check_cm(int result, const char* action) {
  const int code = errno;
  if (result != 0) throw system_failure(fmt::format("cannot {} through rdma_cm", action), code);
}

bool ask_to_connect(rdma_cm_id* id, rdma_conn_param& conn_param) {
  const int result = rdma_connect(id, &conn_param);
  if (result != 0 && errno == ECONNREFUSED) return false;
  check_cm(result, "connect");
  return true;
}

void CmRelease::operator()(rdma_cm_id* id) const noexcept {
  if (id->verbs != nullptr && id->ps == RDMA_PS_TCP) rdma_disconnect(id);
  if (id->qp != nullptr) rdma_destroy_qp(id);
  rdma_destroy_id(id);
}

std::string CmEvent::describe() const {
  if (status < 0)
    return fmt::format("{} ({})", rdma_event_str(type), std::system_category().message(-status));
  return fmt::format("{} (status {})", rdma_event_str(type), status);
}

CmRoute route_of(rdma_cm_id* id) {
  return {.local = SocketAddress::of(rdma_get_local_addr(id)),
          .peer = SocketAddress::of(rdma_get_peer_addr(id)),
          .device = ibv_get_device_name(id->verbs->device),
          .port = id->port_num,
          .gid = std::bit_cast<Gid>(id->route.addr.addr.ibaddr.sgid)};
}

CmEvents::CmEvents() : channel_(rdma_create_event_channel(), rdma_destroy_event_channel) {
  if (!channel_)
    throw system_failure("cannot start rdma_cm", errno,
                         "it needs an RDMA device of the kernel's, the module rdma_ucm, and "
                         "permission to open /dev/infiniband/rdma_cm");
  fcntl(channel_->fd, F_SETFL, O_NONBLOCK);
}

void CmEvents::adopt(rdma_cm_id* id) const {
  check_cm(rdma_migrate_id(id, channel_.get()), "accept the client");
}

std::optional<CmEvent> CmEvents::poll() const {
  rdma_cm_event* event = nullptr;
  const int result = rdma_get_cm_event(channel_.get(), &event);
  if (result != 0 && errno == EAGAIN) return std::nullopt;
  check_cm(result, "read an event");
  CmEvent copy{.type = event->event, .status = event->status, .id = event->id};
  if (event->id->ps == RDMA_PS_UDP)
    copy.datagram = event->param.ud;
  else
    copy.connection = event->param.conn;
  rdma_ack_cm_event(event);
  return copy;
}

std::optional<CmEvent> CmEvents::await(const Stop& stop, Deadline deadline) const {
  while (stop.await(descriptor(), POLLIN, deadline))
    if (const auto event = poll()) return event;
  return std::nullopt;
}

CmId CmEvents::create(rdma_port_space space) const {
  rdma_cm_id* id = nullptr;
  check_cm(rdma_create_id(channel_.get(), &id, nullptr, space), "create an identifier");
  return CmId(id);
}

CmId CmEvents::listen(rdma_port_space space, SocketAddress address, std::uint16_t port,
                      int backlog) const {
  CmId id = create(space);
  address = address.with_port(port);
  if (rdma_bind_addr(id.get(), address.get()) != 0 || rdma_listen(id.get(), backlog) != 0) {
    const int code = errno;
    throw system_failure(
        fmt::format("cannot listen on rdma_cm port {} of {}", port, address.host()), code,
        code == EADDRINUSE ? "choose another with -p, on both sides"
                           : "the address must be an RDMA interface's");
  }
  return id;
}

CmId CmEvents::resolve(rdma_port_space space, std::optional<SocketAddress> source,
                       SocketAddress destination, std::optional<std::uint8_t> tos, const Stop& stop,
                       Instant deadline) const {
  constexpr int try_ms = 2000;
  std::string failure;
  const auto succeeds = [&](int result, const rdma_cm_id* id, rdma_cm_event_type wanted) {
    if (result != 0) {
      failure = std::system_category().message(errno);
      return false;
    }
    auto event = await(stop, deadline);
    while (event && event->id != id) event = await(stop, deadline);
    if (event) failure = event->describe();
    return event && event->type == wanted;
  };
  // Only a time-out is worth another try.
  for (Instant began = steady_now(); began < deadline; began = steady_now()) {
    CmId id = create(space);
    if (tos)
      check_cm(rdma_set_option(id.get(), RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &*tos, sizeof(*tos)),
               "set --tos (-T)");
    if (succeeds(rdma_resolve_addr(id.get(), source ? source->get() : nullptr, destination.get(),
                                   try_ms),
                 id.get(), RDMA_CM_EVENT_ADDR_RESOLVED) &&
        succeeds(rdma_resolve_route(id.get(), try_ms), id.get(), RDMA_CM_EVENT_ROUTE_RESOLVED))
      return id;
    if (steady_now() - began < std::chrono::seconds(1)) break;
  }
  throw no_route(destination, failure);
}

Error CmEvents::no_route(const SocketAddress& destination, const std::string& failure) const {
  const auto source = source_toward(destination);
  std::vector<std::string> usable;
  bool leaves_by_rdma = !source;
  for (const CmRoute& route : all_routes(destination.is_ipv6())) {
    usable.push_back(fmt::format("{} ({})", route.local.host(), route.device));
    leaves_by_rdma = leaves_by_rdma || route.local.host() == source->host();
  }
  return Error(
      "rdma_cm finds no route to " + destination.host(),
      leaves_by_rdma ? failure
                     : fmt::format("the way there is through {}, which has no RDMA device",
                                   interface_with(*source)),
      "name the server by the address of its RDMA interface; " +
          (usable.empty() ? "none here has an address" : "those here are " + join(usable, ", ")));
}

std::vector<CmRoute> CmEvents::all_routes(bool ipv6) const {
  std::vector<CmRoute> routes;
  for (SocketAddress& address : local_addresses(ipv6)) {
    const CmId id = create(RDMA_PS_TCP);
    if (rdma_bind_addr(id.get(), address.get()) == 0 && id->verbs != nullptr)
      routes.push_back(route_of(id.get()));
  }
  return routes;
}

std::vector<CmRoute> CmEvents::routes_from(const std::string& device,
                                           std::optional<std::uint8_t> port, bool ipv6) const {
  std::vector<CmRoute> routes = all_routes(ipv6);
  std::erase_if(routes, [&](const CmRoute& route) {
    return route.device != device || route.port != port.value_or(route.port);
  });
  return routes;
}

}  // namespace perftest
