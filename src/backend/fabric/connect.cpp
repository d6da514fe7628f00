#include "backend/fabric/connect.h"

#include <fmt/format.h>
#include <rdma/fi_cm.h>

#include <array>
#include <boost/endian/conversion.hpp>
#include <cstdlib>
#include <cstring>
#include <random>

#include "backend/fabric/providers.h"

namespace perftest {
namespace {

// The next event of connection management, with the data that came with it.
struct CmEvent {
  std::uint32_t type = 0;
  Info info;
  std::optional<std::uint64_t> token;
};

CmEvent await_event(const ConnectContext& context, fid_eq& eq) {
  alignas(fi_eq_cm_entry) std::array<std::byte, sizeof(fi_eq_cm_entry) + 256> room{};
  CmEvent event;
  ssize_t bytes = 0;
  context.poll_until([&] {
    context.set->progress();
    bytes = fi_eq_read(&eq, &event.type, room.data(), room.size(), 0);
    return bytes != -FI_EAGAIN;
  });
  if (fi_eq_err_entry failure{}; bytes == -FI_EAVAIL && fi_eq_readerr(&eq, &failure, 0) > 0)
    throw context.cannot_reach(fabric_library().strerror(failure.err));
  if (bytes < 0) check_fabric_call(bytes, "read an event queue");
  if (event.type == FI_SHUTDOWN) throw context.cannot_reach("it closed a connection");
  if (event.type != FI_CONNREQ) return event;
  event.info.reset(reinterpret_cast<fi_eq_cm_entry*>(room.data())->info);
  if (static_cast<std::size_t>(bytes) >= sizeof(fi_eq_cm_entry) + sizeof(std::uint64_t))
    std::memcpy(&event.token.emplace(), &room[sizeof(fi_eq_cm_entry)], sizeof(std::uint64_t));
  return event;
}

// A request without the token, which crossed the control connection, is a stranger's.
void accept_all(const ConnectContext& context, fid_eq& eq, fid_pep& listener, std::uint64_t token) {
  EndpointSet& set = *context.set;
  for (std::uint32_t connected = 0; connected < set.plan().workload.qps;) {
    const CmEvent event = await_event(context, eq);
    if (event.type == FI_CONNECTED) ++connected;
    if (event.type != FI_CONNREQ) continue;
    if (event.token != boost::endian::native_to_little(token + set.endpoints().size()) ||
        set.endpoints().size() == set.plan().workload.qps) {
      fi_reject(&listener, event.info->handle, nullptr, 0);
      continue;
    }
    event.info->tx_attr->op_flags = set.info().tx_attr->op_flags;
    check_fabric_call(fi_accept(set.add_endpoint(*event.info, eq.fid).ep, nullptr, 0),
                      "accept a connection");
  }
}

// They connect one at a time, so that both sides number them alike.
void connect_all(const ConnectContext& context, fid_eq& eq, const QpAddress& server) {
  // verbs resolves the route as it opens an endpoint, so the address must be in its description.
  const Info info = copy_of(&context.set->info());
  info->dest_addrlen = server.opaque.size();
  // NOLINTNEXTLINE(*-no-malloc): fi_freeinfo frees it.
  info->dest_addr = std::realloc(info->dest_addr, info->dest_addrlen);
  if (info->dest_addr == nullptr) throw std::bad_alloc();
  std::memcpy(info->dest_addr, server.opaque.data(), info->dest_addrlen);
  for (std::uint32_t qp = 0; qp < context.set->plan().workload.qps; ++qp) {
    const std::uint64_t token = boost::endian::native_to_little(server.key + qp);
    if (const int code = fi_connect(context.set->add_endpoint(*info, eq.fid).ep, info->dest_addr,
                                    &token, sizeof(token));
        code != 0)
      throw context.cannot_reach(fabric_library().strerror(-code));
    while (await_event(context, eq).type != FI_CONNECTED) {
    }
  }
}

}  // namespace

Error ConnectContext::cannot_reach(const std::string& cause) const {
  const fi_info& info = set->info();
  const std::string provider = provider_of(info);
  return Error(
      fmt::format("ofi:{}/{} cannot reach the peer's endpoint", provider, info.domain_attr->name),
      cause,
      set->quirks().is_local
          ? provider +
                " reaches only the same user on the same machine, with the same release of "
                "libfabric"
          : "check that both sides' domains are on one network, and that no firewall "
            "blocks the ports that the provider chooses");
}

std::vector<QpAddress> ConnectContext::exchange_names(std::span<const QpAddress> own) const {
  std::vector<QpAddress> theirs = peer->exchange_addresses(own);
  for (const QpAddress& address : theirs)
    check_name(set->info(), own.front().opaque, address.opaque);
  return theirs;
}

void connect_by_events(const ConnectContext& context, std::span<QpAddress> own) {
  EndpointSet& set = *context.set;
  fid_eq& eq = set.open_eq();
  if (set.plan().role.side == Side::client) {
    const auto* const source = static_cast<const std::uint8_t*>(set.info().src_addr);
    const QpAddress address{.opaque = {source, source + set.info().src_addrlen}};
    connect_all(context, eq, context.exchange_names({&address, 1}).front());
    for (std::size_t qp = 0; qp < own.size(); ++qp)
      own[qp].opaque = name_of(set.endpoints()[qp].ep->fid);
    return;
  }
  const auto listener = open_fid<fid_pep>("open a passive endpoint", [&](fid_pep** made) {
    return fi_passive_ep(&set.fabric(), &set.info(), made, nullptr);
  });
  check_fabric_call(fi_pep_bind(listener.get(), &eq.fid, 0), "bind a passive endpoint");
  check_fabric_call(fi_listen(listener.get()), "listen");
  std::random_device entropy;
  const QpAddress address{.opaque = name_of(listener->fid),
                          .key = (std::uint64_t{entropy()} << 32U) | entropy()};
  static_cast<void>(context.exchange_names({&address, 1}));
  accept_all(context, eq, *listener, address.key);
  for (QpAddress& each : own) each.opaque = address.opaque;
}

void connect_by_address_vector(const ConnectContext& context, std::span<QpAddress> own) {
  EndpointSet& set = *context.set;
  fid_av& av = set.open_av();
  for (QpAddress& address : own)
    address.opaque = name_of(set.add_endpoint(set.info(), av.fid).ep->fid);
  std::vector<QpAddress> theirs = context.exchange_names(own);
  for (std::size_t qp = 0; qp < own.size(); ++qp) {
    // A provider may copy a name at its greatest length.
    theirs[qp].opaque.resize(512);
    if (fi_av_insert(&av, theirs[qp].opaque.data(), 1, &set.endpoints()[qp].peer, 0, nullptr) != 1)
      throw context.cannot_reach("the provider refused its address");
  }
}

}  // namespace perftest
