#pragma once

#include <linux/if_packet.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <optional>
#include <set>
#include <span>

#include "backend/verbs/devices/packet/link.h"
#include "packet/address.h"
#include "packet/bytes.h"
#include "util/mapping.h"

namespace perftest::packet {

// The socket has protocol 0, so it receives nothing until it is bound to a protocol.
[[nodiscard]] Descriptor open_packet_socket(const Interface& interface);
void bind_to(const Descriptor& socket, const Interface& interface, std::uint16_t protocol);
// Returns 0 or an errno.
int set_option(const Descriptor& socket, int level, int name, const auto& value) {
  return setsockopt(socket.get(), level, name, &value, sizeof(value)) == 0 ? 0 : errno;
}

// Receives all that arrives on an interface, with no system call. See packet(7).
class ReceiveSocket {
 public:
  explicit ReceiveSocket(const Interface& interface);

  // Returns how many frames can wait in the ring.
  std::uint64_t start(const Backlog& backlog, bool wants_hardware_times);
  [[nodiscard]] int descriptor() const { return socket_.get(); }

  [[nodiscard]] bool has_frame() const {
    return next_ != nullptr && (status().load(std::memory_order_acquire) & TP_STATUS_USER) != 0;
  }
  // `front` and `pop` require `has_frame()`.
  [[nodiscard]] Captured front();
  void pop();

  // Widens the interface's filter to this MAC, or to all, until the socket closes. It returns 0 or
  // an errno.
  [[nodiscard]] int admit(const std::optional<Mac>& wanted);

  // Returns how many frames were dropped because the ring was full.
  [[nodiscard]] std::uint64_t dropped();
  // An interface that goes down leaves a socket error, which would end every sleep until cleared.
  void clear_error() const;

 private:
  [[nodiscard]] tpacket2_hdr& header() const { return *reinterpret_cast<tpacket2_hdr*>(next_); }
  [[nodiscard]] std::atomic_ref<std::uint32_t> status() const {
    return std::atomic_ref(header().tp_status);
  }

  Interface interface_;
  Descriptor socket_;
  Mapping ring_;
  std::uint32_t slot_bytes_ = 0;
  std::byte* next_ = nullptr;
  std::set<Mac> admitted_;
  std::uint64_t dropped_ = 0;
  bool wants_hardware_times_ = false;
  std::chrono::nanoseconds came_at_{};
};

// Sends through the interface's queueing discipline, as any other program's frames go.
class SendSocket {
 public:
  explicit SendSocket(const Interface& interface);

  // Returns how many frames the kernel took, or the negated errno if the first one failed.
  [[nodiscard]] int send(std::span<iovec> frames);
  [[nodiscard]] bool has_frames_queued() const;
  [[nodiscard]] int set_priority(int priority) const;
  // From now on `send` sleeps a little while the kernel has no room.
  void allow_sleeping();
  // Lets more of our frames wait in this host's queues, as far as the process is allowed.
  void widen_buffer() const;

 private:
  Descriptor socket_;
  int flags_ = MSG_DONTWAIT;
  std::array<mmsghdr, Link::batch> messages_{};
};

}  // namespace perftest::packet
