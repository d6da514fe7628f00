#include "run/frame_meeting.h"

#include <utility>

#include "backend/frames/path/path_finder.h"
#include "options/make_plan.h"
#include "run/backends.h"

namespace perftest {
namespace {

// Only the older spelling of an address or a port means the same on both sides.
Options in_older_spelling(Options options) {
  const bool is_client = options.side() == Side::client;
  const auto move = [](auto& newer, auto& older) {
    if (newer) older = std::exchange(newer, std::nullopt);
  };
  move(options.local_mac, options.source_mac);
  move(options.remote_mac, options.dest_mac);
  move(options.local_ip, is_client ? options.source_ip : options.dest_ip);
  move(options.remote_ip, is_client ? options.dest_ip : options.source_ip);
  move(options.local_port, is_client ? options.source_port : options.dest_port);
  move(options.remote_port, is_client ? options.dest_port : options.source_port);
  return options;
}

PathSelector path_selector_for(const Options& own, const Options& both) {
  const bool is_client = own.side() == Side::client;
  const auto is_ipv6 = [](const std::optional<IpAddress>& address) {
    return address && address->is_v6;
  };
  return {.side = own.side(),
          .own_address = is_client ? both.source_ip : both.dest_ip,
          .peer_address = is_client ? both.dest_ip : both.source_ip,
          .own_port = is_client ? both.source_port : both.dest_port,
          .own_mac = own.source_mac,
          .next_hop = own.dest_mac,
          .needs_ipv6 = both.ipv6 || is_ipv6(both.source_ip) || is_ipv6(both.dest_ip),
          .may_use_any_address = is_client || own.dest_ip,
          .protocol = both.tcp ? Protocol::tcp : Protocol::udp,
          .ports = both.port_count()};
}

bool names_interface(const Options& options) {
  return !options.device || find_interface(interface_in(*options.device));
}

}  // namespace

std::optional<std::string> interface_of_device(const Options& options) {
  if (!options.device) return std::nullopt;
  const PortInfo port = open_backend(options, std::nullopt)->ports().front();
  static_cast<void>(make_plan(options, options.side(), port.capabilities, std::nullopt));
  if (!port.interface)
    throw Error("the addresses of " + port.device + " cannot be found",
                "the port has no interface here", "give them, with --client and --server");
  return port.interface;
}

void find_path_and_run(const Options& options, const std::optional<std::string>& interface,
                       ControlProtocol& peer, Watchdog& watchdog, Observer& observer) {
  Options settled = in_older_spelling(options);
  const Side side = options.side();
  // It holds the ports until the test is over.
  std::optional<PathFinder> finder;
  try {
    if (!peer.remote_address())
      throw Error("the peer is upstream perftest", "its raw tools have no control connection",
                  "run a raw Ethernet tool of perftest-ng there, or give --client or --server");
    PeerInfo own{.offer = make_offer(settled, Capabilities{})};
    own.offer.frames = finder.emplace(interface, peer).offer();
    const Offer theirs = peer.exchange_hellos(own).offer;
    // What the two command lines cannot do together is refused before anything is looked up.
    static_cast<void>(make_plan(settled, side, Capabilities{}, theirs));
    settled.frame_path = finder->settle(path_selector_for(settled, merge(settled, side, theirs)),
                                        theirs.frames.value_or(FrameOffer{}), watchdog.stop());
  } catch (const std::exception& problem) {
    peer.abort(as_error(problem));
    throw;
  }
  if (names_interface(options))
    settled.device =
        std::string(options.uses_xdp() ? xdp_prefix : "") + finder->sending_interface();
  open_and_run(settled, side, std::nullopt, peer, watchdog, observer);
}

}  // namespace perftest
