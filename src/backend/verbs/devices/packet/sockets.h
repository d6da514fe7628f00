#pragma once

#include <linux/if_packet.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <set>
#include <span>

#include "backend/verbs/devices/raw_port.h"
#include "packet/address.h"
#include "packet/bytes.h"
#include "util/mapping.h"

namespace perftest::packet {

// A frame in the kernel's ring.
struct Captured {
  ConstBytes bytes;          // A frame longer than a ring slot is truncated.
  std::uint32_t length = 0;  // This is the length before truncation.
  // The kernel strips this VLAN tag, so neither `bytes` nor `length` includes it.
  std::optional<std::uint16_t> vlan;
  std::uint16_t vlan_protocol = 0;
  std::chrono::nanoseconds came_at{};  // This is on the system's real-time clock.
};

// Receives all that arrives on an interface, with no system call. See packet(7).
class ReceiveSocket {
 public:
  explicit ReceiveSocket(const Interface& interface);

  void start(Backlog backlog);
  [[nodiscard]] int descriptor() const { return socket_.get(); }

  [[nodiscard]] bool has_frame() const {
    return next_ != nullptr && (status().load(std::memory_order_acquire) & TP_STATUS_USER) != 0;
  }
  // `front` and `pop` require `has_frame()`.
  [[nodiscard]] Captured front() const;
  void pop();

  // `admit` and `admit_all` widen the interface's MAC filter until the socket closes. They return 0
  // or an errno.
  [[nodiscard]] int admit(const Mac& destination);
  [[nodiscard]] int admit_all() const;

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
};

// Sends through the interface's queueing discipline, as any other program's frames go.
class SendSocket {
 public:
  static constexpr std::size_t batch = 64;

  explicit SendSocket(const Interface& interface);

  // Returns how many frames the kernel took, or the negated errno if the first one failed.
  [[nodiscard]] int send(std::span<iovec> frames);
  [[nodiscard]] bool has_frames_queued() const;
  [[nodiscard]] int set_priority(int priority) const;
  // From now on `send` sleeps a little while the kernel has no room.
  void allow_sleeping();

 private:
  Descriptor socket_;
  int flags_ = MSG_DONTWAIT;
  std::array<mmsghdr, batch> messages_{};
};

}  // namespace perftest::packet
