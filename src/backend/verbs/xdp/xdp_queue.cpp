#include "backend/verbs/xdp/xdp_queue.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <thread>
#include <utility>

#include "util/error.h"

namespace perftest::packet {

XdpQueue::XdpQueue(std::string interface, std::uint32_t number, Shape shape, bool must_copy)
    : interface_(std::move(interface)),
      number_(number),
      shape_(shape),
      must_copy_(must_copy),
      memory_(Mapping::anonymous(std::size_t{shape.chunk_bytes} *
                                 (shape.receive_chunks + shape.send_chunks))) {
  const xsk_umem_config config{.fill_size = shape.receive_chunks,
                               .comp_size = shape.send_chunks,
                               .frame_size = shape.chunk_bytes};
  xsk_umem* umem = nullptr;
  if (const int code =
          -xsk_umem__create(&umem, memory_.data(), memory_.size(), &fill_, &completed_, &config);
      code != 0)
    throw system_failure("cannot register memory for AF_XDP on " + interface_, code,
                         code == ENOBUFS ? "raise the limit with 'ulimit -l'" : "");
  umem_.reset(umem);

  // With zero copy, the host's own frames on this queue also arrive in these chunks. So a side that
  // only sends must give them too.
  std::vector<std::uint64_t> for_receiving;
  for (std::uint64_t chunk = 0; chunk < shape.receive_chunks + shape.send_chunks; ++chunk)
    (chunk < shape.receive_chunks ? for_receiving : free_chunks_)
        .push_back(chunk * shape.chunk_bytes);
  refill(for_receiving);
}

// Without XDP_COPY, the kernel uses zero copy if the driver has it.
XdpSocket XdpQueue::open_socket(xsk_ring_cons* received, xsk_ring_prod* to_send) {
  xsk_socket_config config{.rx_size = shape_.receive_chunks, .tx_size = shape_.send_chunks};
  config.libxdp_flags = XSK_LIBXDP_FLAGS__INHIBIT_PROG_LOAD;
  config.bind_flags = static_cast<std::uint16_t>(XDP_USE_NEED_WAKEUP | (must_copy_ ? XDP_COPY : 0));
  const std::scoped_lock lock(mutex_);
  // The kernel frees a queue some time after its last socket has closed.
  for (const Instant deadline = steady_now() + std::chrono::seconds(2);;
       std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
    xsk_socket* socket = nullptr;
    const int code = -xsk_socket__create(&socket, interface_.c_str(), number_, umem_.get(),
                                         received, to_send, &config);
    if (code == 0) return {socket, xsk_socket__delete};
    if (code != EBUSY || steady_now() > deadline)
      throw system_failure(
          fmt::format("cannot open an AF_XDP socket on queue {} of {}", number_, interface_), code,
          code == EBUSY ? "another program has one there" : "");
  }
}

// The ring has room for every chunk.
void XdpQueue::refill(std::span<const std::uint64_t> addresses) {
  const auto count = static_cast<std::uint32_t>(addresses.size());
  const std::scoped_lock lock(mutex_);
  std::uint32_t index = 0;
  while (xsk_ring_prod__reserve(&fill_, count, &index) != count) {
  }
  for (const std::uint64_t address : addresses)
    *xsk_ring_prod__fill_addr(&fill_, index++) = address & ~std::uint64_t{shape_.chunk_bytes - 1};
  xsk_ring_prod__submit(&fill_, count);
}

std::size_t XdpQueue::take_send_chunks(std::span<std::uint64_t> addresses) {
  const std::scoped_lock lock(mutex_);
  std::uint32_t index = 0;
  const std::uint32_t completed = xsk_ring_cons__peek(&completed_, shape_.send_chunks, &index);
  for (std::uint32_t left = completed; left != 0; --left)
    free_chunks_.push_back(*xsk_ring_cons__comp_addr(&completed_, index++));
  xsk_ring_cons__release(&completed_, completed);

  const std::size_t count = std::min(addresses.size(), free_chunks_.size());
  std::ranges::copy(std::span(free_chunks_).last(count), addresses.begin());
  free_chunks_.resize(free_chunks_.size() - count);
  return count;
}

}  // namespace perftest::packet
