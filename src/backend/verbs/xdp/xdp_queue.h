#pragma once

#include <xdp/xsk.h>

#include <boost/core/noncopyable.hpp>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "util/mapping.h"

namespace perftest::packet {

using XdpSocket = std::unique_ptr<xsk_socket, void (*)(xsk_socket*)>;

// One queue of an interface, with its UMEM. The kernel gives a queue one fill ring and one
// completion ring, so the sockets of all threads share those under a lock. See the kernel's
// af_xdp.rst.
class XdpQueue : boost::noncopyable {
 public:
  // Each is a power of two.
  struct Shape {
    std::uint32_t chunk_bytes = 0;
    std::uint32_t receive_chunks = 0;
    std::uint32_t send_chunks = 0;
  };

  XdpQueue(std::string interface, std::uint32_t number, Shape shape, bool must_copy);

  // The socket has each ring that is not null, and must be closed before the queue.
  [[nodiscard]] XdpSocket open_socket(xsk_ring_cons* received, xsk_ring_prod* to_send);
  [[nodiscard]] std::uint8_t* at(std::uint64_t address) const {
    return reinterpret_cast<std::uint8_t*>(memory_.data()) + address;
  }

  // Hands the chunks of received frames back to the kernel.
  void refill(std::span<const std::uint64_t> addresses);
  [[nodiscard]] bool is_starved() const { return xsk_ring_prod__needs_wakeup(&fill_) != 0; }
  // Fills the start of `addresses` with chunks to send from, and returns how many there were.
  [[nodiscard]] std::size_t take_send_chunks(std::span<std::uint64_t> addresses);

 private:
  std::string interface_;
  std::uint32_t number_;
  Shape shape_;
  bool must_copy_;
  Mapping memory_;
  std::mutex mutex_;
  xsk_ring_prod fill_{};
  xsk_ring_cons completed_{};
  std::unique_ptr<xsk_umem, int (*)(xsk_umem*)> umem_{nullptr, xsk_umem__delete};
  std::vector<std::uint64_t> free_chunks_;
};

}  // namespace perftest::packet
