#include "backend/frames/mac_announcer.h"

#include <net/if.h>
#include <netpacket/packet.h>
#include <sys/socket.h>

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <vector>

#include "packet/framer.h"
#include "util/descriptor.h"

namespace perftest {
namespace {

// A switch learns the source of a frame that is addressed to its own sender, and forwards it
// nowhere.
std::vector<std::uint8_t> learning_frame(const Headers& own) {
  Headers headers;
  headers.source.mac = headers.destination.mac = own.source.mac;
  headers.vlan = own.vlan;
  const Framer framer(headers, smallest_frame_bytes, 1);
  std::vector<std::uint8_t> frame(framer.bytes());
  framer.fill(frame);
  return frame;
}

}  // namespace

// If a frame cannot be sent, the test's own frames will show why.
std::jthread announce_mac(const std::string& interface, const Headers& own) {
  auto announce =
      [outlet = Descriptor(socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0)),
       to = sockaddr_ll{.sll_family = AF_PACKET,
                        .sll_ifindex = static_cast<int>(if_nametoindex(interface.c_str()))},
       frame = learning_frame(own)] {
        sendto(outlet.get(), frame.data(), frame.size(), MSG_DONTWAIT,
               reinterpret_cast<const sockaddr*>(&to), sizeof(to));
      };
  announce();
  return std::jthread([again = std::move(announce)](const std::stop_token& stop) {
    // IEEE 802.1Q lets a switch forget an address after as little as 10 s.
    constexpr std::chrono::seconds period(5);
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any never;
    while (!never.wait_for(lock, stop, period, [&] { return stop.stop_requested(); })) again();
  });
}

}  // namespace perftest
