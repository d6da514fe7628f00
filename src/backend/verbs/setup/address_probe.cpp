#include "backend/verbs/setup/address_probe.h"

#include <algorithm>
#include <chrono>
#include <random>

#include "backend/verbs/setup/path_probe.h"

namespace perftest {
namespace {

// Any member of a group could repeat the secret, and the others would get the stream too.
bool is_group(const QpAddress& address) {
  constexpr std::uint16_t first_multicast_lid = 0xc000;
  constexpr std::uint8_t first_ipv4_group = 224;
  if (address.lid >= first_multicast_lid) return true;
  return address.gid && (is_ipv4(*address.gid) ? address.gid->at(12) >= first_ipv4_group
                                               : address.gid->front() == 0xff);
}

AddressProbe await_probe(ControlProtocol& peer, const Stop& stop) {
  for (;; stop.throw_if_raised())
    if (const auto probe = peer.await_probe(std::chrono::milliseconds(100))) return *probe;
}

void challenge(PathProbe& path_probe, std::span<const QpAddress> remote, Duration timeout,
               ControlProtocol& peer, const Stop& stop) {
  const QpAddress& address = remote.front();
  if (is_group(address) || std::ranges::any_of(remote, [&](const QpAddress& other) {
        return other.gid != address.gid || other.lid != address.lid;
      }))
    throw bad_message("its queue pairs are not at one unicast address");

  std::random_device entropy;
  const std::uint64_t secret = (std::uint64_t{entropy()} << 32U) | entropy();
  const std::uint32_t qp_number = await_probe(peer, stop).qp_number;
  // However long the timeout, a stranger's address gets no more than these few small datagrams.
  constexpr int tries = 32;
  const Duration between_tries =
      std::min<Duration>(timeout / tries, std::chrono::milliseconds(100));
  for (int attempt = 0; attempt < tries; ++attempt, stop.throw_if_raised()) {
    path_probe.send_secret(address, qp_number, secret);
    const auto answer = peer.await_probe(between_tries);
    if (!answer) continue;
    if (answer->secret == secret) return;
    break;
  }
  throw Error("the client's address did not answer a probe",
              "this server sends UC and UD only to one that does",
              "check the link and the GIDs (-x)");
}

void answer_challenge(PathProbe& path_probe, ControlProtocol& peer, const Stop& stop) {
  peer.send_probe({.qp_number = path_probe.qp_number()});
  // This wait has no deadline: it ends when the server reports an error or falls silent.
  for (;; stop.sleep_until(steady_now() + std::chrono::milliseconds(1))) {
    if (const auto secret = path_probe.take_secret()) {
      peer.send_probe({.secret = *secret});
      return;
    }
  }
}

}  // namespace

void probe_client(Device& device, const Path& path, Side side, Duration timeout,
                  std::span<const QpAddress> remote, ControlProtocol& peer, const Stop& stop) {
  PathProbe path_probe(device, path);
  if (side == Side::server)
    challenge(path_probe, remote, timeout, peer, stop);
  else
    answer_challenge(path_probe, peer, stop);
}

}  // namespace perftest
