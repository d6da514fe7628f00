#pragma once

#include <sys/uio.h>

#include <boost/core/noncopyable.hpp>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "backend/verbs/devices/raw_port.h"
#include "packet/bytes.h"

namespace perftest::packet {

// A frame in the kernel's ring.
struct Captured {
  ConstBytes bytes;          // A frame longer than a ring slot is truncated.
  std::uint32_t length = 0;  // This is the length before truncation.
  // The kernel strips this VLAN tag, so neither `bytes` nor `length` includes it.
  std::optional<std::uint16_t> vlan;
  std::uint16_t vlan_protocol = 0;
  std::chrono::nanoseconds came_at{};  // This is on the link's arrival clock.
};

// How one thread's frames get to and from an interface: through AF_PACKET or AF_XDP. A call with
// the name of one of `RawPort`'s has its meaning.
class Link : boost::noncopyable {
 public:
  static constexpr std::size_t batch = 64;

  virtual ~Link() = default;

  virtual ClaimOutcome claim(const PortClaim& claim) = 0;
  // Gives the link for another thread. Call it after `claim`.
  [[nodiscard]] virtual std::unique_ptr<Link> sibling() const = 0;

  virtual std::uint64_t start_receiving(const Backlog& backlog) = 0;
  // It is readable while a frame waits.
  [[nodiscard]] virtual int descriptor() const = 0;
  [[nodiscard]] virtual bool has_frame() = 0;
  // `front` and `pop` require `has_frame()`.
  [[nodiscard]] virtual Captured front() = 0;
  virtual void pop() = 0;
  // Widens the interface's filter to this MAC, or to all. It returns 0 or an errno.
  [[nodiscard]] virtual int admit(const std::optional<Mac>& destination) = 0;
  // An interface that goes down leaves a socket error, which would end every sleep until cleared.
  virtual void clear_error() const = 0;

  virtual void start_sending(bool is_search) = 0;
  // Returns how many frames the kernel took, or the negated errno if the first one failed.
  [[nodiscard]] virtual int send(std::span<iovec> frames) = 0;
  [[nodiscard]] virtual bool is_sending() = 0;
  [[nodiscard]] virtual int set_priority(int priority) const = 0;
  // From now on `send` may sleep a little while the kernel has no room.
  virtual void allow_sleeping() = 0;

  // Adds the frames that the kernel has dropped and has not told of in `send`.
  virtual void count_drops(PortCounters& counters) = 0;
  [[nodiscard]] virtual ArrivalClock arrival_clock() const = 0;
  [[nodiscard]] virtual std::chrono::nanoseconds arrival_clock_now() const = 0;
  [[nodiscard]] virtual RxPlace place_of(std::uint32_t port) const = 0;
};

}  // namespace perftest::packet
