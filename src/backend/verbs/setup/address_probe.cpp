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

class DatagramTransport final : public ProbeTransport {
 public:
  DatagramTransport(Device& device, const Path& path, std::span<const QpAddress> remote)
      : probe_(device, path), remote_(remote) {}

  void send_secret(std::uint32_t qp_number, std::uint32_t /*attempt*/,
                   std::uint64_t secret) override {
    const QpAddress& address = remote_.front();
    if (is_group(address) || std::ranges::any_of(remote_, [&](const QpAddress& other) {
          return other.gid != address.gid || other.lid != address.lid;
        }))
      throw bad_message("its queue pairs are not at one unicast address");
    probe_.send_secret(address, qp_number, secret);
  }
  [[nodiscard]] std::uint32_t qp_number() const override { return probe_.qp_number(); }
  [[nodiscard]] std::optional<std::uint64_t> take_secret() override { return probe_.take_secret(); }
  [[nodiscard]] const char* advice() const override { return "check the link and the GIDs (-x)"; }

 private:
  PathProbe probe_;
  std::span<const QpAddress> remote_;
};

void challenge(ProbeTransport& transport, Duration timeout, ControlProtocol& peer,
               const Stop& stop) {
  std::random_device entropy;
  const std::uint64_t secret =
      ((std::uint64_t{entropy()} << 32U) | entropy()) >> (64 - ProbeTransport::secret_bits);
  const std::uint32_t qp_number = await_probe(peer, stop).qp_number;
  // However long the timeout, a stranger's address gets no more than these few small datagrams.
  constexpr std::uint32_t tries = 32;
  const Duration between_tries =
      std::min<Duration>(timeout / tries, std::chrono::milliseconds(100));
  for (std::uint32_t attempt = 0; attempt < tries; ++attempt, stop.throw_if_raised()) {
    transport.send_secret(qp_number, attempt, secret);
    const auto answer = peer.await_probe(between_tries);
    if (!answer) continue;
    if (answer->secret == secret) return;
    break;
  }
  throw Error("the client's address did not answer a probe",
              "this server sends UC, UD and raw frames only to one that does", transport.advice());
}

void answer_challenge(ProbeTransport& transport, ControlProtocol& peer, const Stop& stop) {
  peer.send_probe({.qp_number = transport.qp_number()});
  // This wait has no deadline: it ends when the server reports an error or falls silent.
  for (;; stop.sleep_until(steady_now() + std::chrono::milliseconds(1))) {
    if (const auto secret = transport.take_secret()) {
      peer.send_probe({.secret = *secret});
      return;
    }
  }
}

}  // namespace

std::unique_ptr<ProbeTransport> datagram_transport(Device& device, const Path& path,
                                                   std::span<const QpAddress> remote) {
  return std::make_unique<DatagramTransport>(device, path, remote);
}

void probe_client(ProbeTransport& transport, Side side, Duration timeout, ControlProtocol& peer,
                  const Stop& stop) {
  if (side == Side::server)
    challenge(transport, timeout, peer, stop);
  else
    answer_challenge(transport, peer, stop);
}

}  // namespace perftest
