#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <deque>
#include <utility>

#include "backend/verbs/devices/packet/sockets.h"
#include "backend/verbs/xdp/xdp.h"
#include "backend/verbs/xdp/xdp_port.h"

namespace perftest::packet {
namespace {

// One thread's AF_XDP sockets. Its flows may arrive on any queue, so it receives on all of them.
class XdpLink final : public Link {
 public:
  XdpLink(const Interface& interface, std::shared_ptr<XdpPort> port)
      : interface_(interface),
        port_(std::move(port)),
        number_(port_ ? port_->number_new_link() : 0),
        filter_(interface),
        events_(Descriptor::checked(epoll_create1(EPOLL_CLOEXEC), "watch sockets")) {}

  ClaimOutcome claim(const PortClaim& claim) override {
    port_ = std::make_shared<XdpPort>(interface_, claim);
    number_ = port_->number_new_link();
    return {.xdp_mode = port_->mode()};
  }
  [[nodiscard]] std::unique_ptr<Link> sibling() const override {
    return std::make_unique<XdpLink>(interface_, port_);
  }

  std::uint64_t start_receiving(const Backlog& backlog) override {
    std::vector<int> descriptors;
    for (const auto& queue : port_->queues()) {
      Inlet& inlet = inlets_.emplace_back(Inlet{.queue = queue.get()});
      inlet.socket = queue->open_socket(&inlet.ring, nullptr);
      descriptors.push_back(xsk_socket__fd(inlet.socket.get()));
      epoll_event readable{.events = EPOLLIN};
      if (epoll_ctl(events_.get(), EPOLL_CTL_ADD, descriptors.back(), &readable) != 0)
        throw system_failure("cannot watch an AF_XDP socket", errno);
    }
    port_->steer(backlog.ports, number_, descriptors);
    return port_->room();
  }
  [[nodiscard]] int descriptor() const override { return events_.get(); }

  [[nodiscard]] bool has_frame() override { return taken_ < polled_ || poll(); }
  [[nodiscard]] Captured front() override {
    const xdp_desc& frame = *xsk_ring_cons__rx_desc(&current_->ring, first_index_ + taken_);
    chunks_[taken_] = frame.addr;
    return {.bytes = {current_->queue->at(frame.addr), frame.len}, .length = frame.len};
  }
  void pop() override { ++taken_; }
  [[nodiscard]] int admit(const std::optional<Mac>& destination) override {
    return filter_.admit(destination);
  }
  void clear_error() const override {}

  void start_sending(bool /*is_search*/) override {
    send_queue_ = port_->queues()[number_ % port_->queues().size()].get();
    outlet_ = send_queue_->open_socket(nullptr, &to_send_);
  }

  // The ring has room for every chunk, so a chunk is all that a frame needs.
  [[nodiscard]] int send(std::span<iovec> frames) override {
    std::array<std::uint64_t, batch> chunks;  // NOLINT(*-member-init): filled as far as it is used
    const auto count = static_cast<std::uint32_t>(
        send_queue_->take_send_chunks(std::span(chunks).first(std::min<std::size_t>(
            frames.size(), xsk_prod_nb_free(&to_send_, static_cast<std::uint32_t>(batch))))));
    std::uint32_t index = 0;
    xsk_ring_prod__reserve(&to_send_, count, &index);
    for (std::uint32_t each = 0; each < count; ++each) {
      std::memcpy(send_queue_->at(chunks[each]), frames[each].iov_base, frames[each].iov_len);
      *xsk_ring_prod__tx_desc(&to_send_, index++) = {
          .addr = chunks[each], .len = static_cast<std::uint32_t>(frames[each].iov_len)};
    }
    xsk_ring_prod__submit(&to_send_, count);
    if (const int code = wake_sender(); code != 0) return -code;
    return count > 0 ? static_cast<int>(count) : -EAGAIN;
  }
  [[nodiscard]] bool is_sending() override { return outlet_ && wake_sender() == 0 && unsent() > 0; }
  // These frames pass no queueing discipline, so a priority would do nothing.
  [[nodiscard]] int set_priority(int /*priority*/) const override { return EOPNOTSUPP; }
  void allow_sleeping() override {}

  void count_drops(PortCounters& counters) override {
    counters.unsent += dropped_by_driver_;
    for (const Inlet& inlet : inlets_) {
      xdp_statistics statistics{};
      socklen_t size = sizeof(statistics);
      if (getsockopt(xsk_socket__fd(inlet.socket.get()), SOL_XDP, XDP_STATISTICS, &statistics,
                     &size) != 0)
        throw system_failure("cannot read an AF_XDP socket's counts", errno);
      counters.dropped_from_ring += statistics.rx_dropped + statistics.rx_ring_full;
    }
  }
  [[nodiscard]] ArrivalClock arrival_clock() const override { return ArrivalClock::poll; }
  [[nodiscard]] std::chrono::nanoseconds arrival_clock_now() const override { return {}; }
  [[nodiscard]] RxPlace place_of(std::uint32_t port) const override {
    return port_->place_of(port);
  }

 private:
  struct Inlet {
    XdpQueue* queue;
    xsk_ring_cons ring{};
    XdpSocket socket{nullptr, xsk_socket__delete};
  };

  // Gives back the last batch, and takes one from the next queue that has frames.
  bool poll() {
    if (polled_ > 0) {
      xsk_ring_cons__release(&current_->ring, polled_);
      current_->queue->refill(std::span(chunks_).first(polled_));
    }
    taken_ = polled_ = 0;
    if (has_unsent_) wake_sender();
    for (std::size_t left = inlets_.size(); left != 0 && polled_ == 0; --left) {
      if (++next_inlet_ >= inlets_.size()) next_inlet_ = 0;
      current_ = &inlets_[next_inlet_];
      polled_ = xsk_ring_cons__peek(&current_->ring, batch, &first_index_);
      if (polled_ == 0 && current_->queue->is_starved())
        recv(xsk_socket__fd(current_->socket.get()), nullptr, 0, MSG_DONTWAIT);
    }
    return polled_ > 0;
  }

  [[nodiscard]] std::uint32_t unsent() {
    return to_send_.size - xsk_prod_nb_free(&to_send_, to_send_.size);
  }

  // In copy mode only a system call sends, and each call sends a few frames. It returns 0 or an
  // errno.
  int wake_sender() {
    has_unsent_ = false;
    for (std::uint32_t before = unsent();
         before > 0 && xsk_ring_prod__needs_wakeup(&to_send_) != 0;) {
      const int code =
          ::send(xsk_socket__fd(outlet_.get()), nullptr, 0, MSG_DONTWAIT) < 0 ? errno : 0;
      if (code == EBUSY)
        ++dropped_by_driver_;
      else if (code != 0 && code != EAGAIN && code != ENOBUFS && code != EINTR)
        return code;
      const std::uint32_t after = unsent();
      has_unsent_ = after > 0;
      if (after == std::exchange(before, after)) break;
    }
    return 0;
  }

  Interface interface_;
  std::shared_ptr<XdpPort> port_;
  std::uint32_t number_;
  ReceiveSocket filter_;  // It receives nothing, and only holds the interface's filter open.
  Descriptor events_;

  std::deque<Inlet> inlets_;
  Inlet* current_ = nullptr;
  std::size_t next_inlet_ = 0;
  std::uint32_t first_index_ = 0;
  std::uint32_t polled_ = 0;
  std::uint32_t taken_ = 0;
  std::array<std::uint64_t, batch> chunks_{};

  XdpQueue* send_queue_ = nullptr;
  xsk_ring_prod to_send_{};
  XdpSocket outlet_{nullptr, xsk_socket__delete};
  bool has_unsent_ = false;
  std::uint64_t dropped_by_driver_ = 0;
};

}  // namespace

std::unique_ptr<Link> open_xdp_link(const Interface& interface) {
  return std::make_unique<XdpLink>(interface, nullptr);
}

}  // namespace perftest::packet
