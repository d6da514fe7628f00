#include "backend/verbs/devices/packet/sockets.h"

#include <arpa/inet.h>
#include <linux/filter.h>
#include <linux/if_ether.h>
#include <linux/net_tstamp.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <bit>

#include "packet/headers.h"
#include "util/error.h"
#include "util/units.h"

namespace perftest::packet {
namespace {

// Keeps the frames of the test's other threads and streams out of this one's ring. A classic filter
// needs no privilege.
int reject_siblings(const Descriptor& socket, const Backlog& backlog) {
  const auto port_at = static_cast<std::uint32_t>(SKF_NET_OFF) + backlog.port_at;
  std::array code{sock_filter{BPF_H | BPF_ABS, 0, 0, port_at},
                  sock_filter{BPF_JMP | BPF_JGE, 0, 4, backlog.test_ports.first},
                  sock_filter{BPF_JMP | BPF_JGT, 3, 0, backlog.test_ports.last()},
                  sock_filter{BPF_JMP | BPF_JGE, 0, 1, backlog.ports.first},
                  sock_filter{BPF_JMP | BPF_JGT, 0, 1, backlog.ports.last()},
                  sock_filter{BPF_RET, 0, 0, 0},
                  sock_filter{BPF_RET, 0, 0, UINT32_MAX}};
  return set_option(socket, SOL_SOCKET, SO_ATTACH_FILTER, sock_fprog{code.size(), code.data()});
}

}  // namespace

Descriptor open_packet_socket(const Interface& interface) {
  Descriptor opened(socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0));
  const int code = errno;
  if (opened) return opened;
  if (code == EPERM) throw lacks_raw_capability(interface.name);
  throw system_failure("cannot open a packet socket", code);
}

void bind_to(const Descriptor& socket, const Interface& interface, std::uint16_t protocol) {
  const sockaddr_ll address{
      .sll_family = AF_PACKET, .sll_protocol = htons(protocol), .sll_ifindex = interface.index};
  const int code =
      bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0 ? 0
                                                                                            : errno;
  if (code != 0) throw system_failure("cannot bind to " + interface.name, code);
}

ReceiveSocket::ReceiveSocket(const Interface& interface)
    : interface_(interface),
      socket_(open_packet_socket(interface)),
      admitted_{Mac{interface.mac}} {}

std::uint64_t ReceiveSocket::start(const Backlog& backlog, bool wants_hardware_times) {
  wants_hardware_times_ = wants_hardware_times;
  // The kernel's header, its padding and the address come before the frame.
  constexpr std::uint32_t overhead = 80;
  slot_bytes_ = std::bit_ceil(overhead + backlog.frame_bytes);
  const auto block =
      static_cast<unsigned>(std::max<std::uint64_t>({64 * kibibyte, page_bytes(), slot_bytes_}));
  const auto blocks = static_cast<unsigned>(round_up(backlog.total_bytes, block) / block);
  const tpacket_req shape{.tp_block_size = block,
                          .tp_block_nr = blocks,
                          .tp_frame_size = slot_bytes_,
                          .tp_frame_nr = block / slot_bytes_ * blocks};

  // TPACKET_V3 would add latency: it delivers frames only when a block fills or a timer fires.
  int code = set_option(socket_, SOL_PACKET, PACKET_VERSION, int{TPACKET_V2});
  if (code == 0) code = set_option(socket_, SOL_PACKET, PACKET_IGNORE_OUTGOING, 1);
  if (code == 0 && wants_hardware_times)
    code = set_option(socket_, SOL_PACKET, PACKET_TIMESTAMP, int{SOF_TIMESTAMPING_RAW_HARDWARE});
  if (code == 0 && backlog.ports != backlog.test_ports) code = reject_siblings(socket_, backlog);
  if (code == 0) code = set_option(socket_, SOL_PACKET, PACKET_RX_RING, shape);
  if (code != 0)
    throw system_failure("cannot make a receive ring on " + interface_.name, code,
                         code == ENOPROTOOPT ? "it needs Linux 4.20 or later" : "");
  ring_ = Mapping::shared(socket_.get(), {.bytes = std::uint64_t{block} * blocks});
  next_ = ring_.data();
  bind_to(socket_, interface_, ETH_P_ALL);
  // The rest is left for the host's other traffic.
  return backlog.total_bytes / (2 * (backlog.frame_bytes + std::uint64_t{128}));
}

Captured ReceiveSocket::front() {
  const tpacket2_hdr& slot = header();
  // A frame that the interface did not stamp has a time from another clock, so the last one stands.
  if (!wants_hardware_times_ || (slot.tp_status & TP_STATUS_TS_RAW_HARDWARE) != 0)
    came_at_ = std::chrono::seconds(slot.tp_sec) + std::chrono::nanoseconds(slot.tp_nsec);
  Captured frame{
      .bytes = {reinterpret_cast<const std::uint8_t*>(next_) + slot.tp_mac, slot.tp_snaplen},
      .length = slot.tp_len,
      .came_at = came_at_};
  if ((slot.tp_status & TP_STATUS_VLAN_VALID) != 0) {
    frame.vlan = slot.tp_vlan_tci;
    frame.vlan_protocol =
        (slot.tp_status & TP_STATUS_VLAN_TPID_VALID) != 0 ? slot.tp_vlan_tpid : vlan_type;
  }
  return frame;
}

void ReceiveSocket::pop() {
  status().store(TP_STATUS_KERNEL, std::memory_order_release);
  next_ += slot_bytes_;
  if (next_ == ring_.data() + ring_.size()) next_ = ring_.data();
}

int ReceiveSocket::admit(const std::optional<Mac>& wanted) {
  if (!wanted)
    return set_option(socket_, SOL_PACKET, PACKET_ADD_MEMBERSHIP,
                      packet_mreq{.mr_ifindex = interface_.index, .mr_type = PACKET_MR_PROMISC});
  const Mac& destination = *wanted;
  if (admitted_.contains(destination)) return 0;
  packet_mreq wr{
      .mr_ifindex = interface_.index, .mr_type = PACKET_MR_UNICAST, .mr_alen = sizeof(Mac)};
  if (destination.is_multicast()) wr.mr_type = PACKET_MR_MULTICAST;
  std::ranges::copy(destination.bytes, wr.mr_address);
  const int code = set_option(socket_, SOL_PACKET, PACKET_ADD_MEMBERSHIP, wr);
  if (code == 0) admitted_.insert(destination);
  return code;
}

// Reading the kernel's count clears it.
std::uint64_t ReceiveSocket::dropped() {
  tpacket_stats statistics{};
  socklen_t size = sizeof(statistics);
  if (getsockopt(socket_.get(), SOL_PACKET, PACKET_STATISTICS, &statistics, &size) != 0)
    throw system_failure("cannot read the receive ring's counts", errno);
  return dropped_ += statistics.tp_drops;
}

void ReceiveSocket::clear_error() const {
  int code = 0;
  socklen_t size = sizeof(code);
  getsockopt(socket_.get(), SOL_SOCKET, SO_ERROR, &code, &size);
}

SendSocket::SendSocket(const Interface& interface) : socket_(open_packet_socket(interface)) {
  bind_to(socket_, interface, 0);
}

int SendSocket::send(std::span<iovec> frames) {
  if (frames.size() == 1)
    return ::send(socket_.get(), frames[0].iov_base, frames[0].iov_len, flags_) < 0 ? -errno : 1;
  for (std::size_t index = 0; index < frames.size(); ++index)
    messages_[index].msg_hdr = {.msg_iov = &frames[index], .msg_iovlen = 1};
  const int sent =
      sendmmsg(socket_.get(), messages_.data(), static_cast<unsigned>(frames.size()), flags_);
  return sent < 0 ? -errno : sent;
}

bool SendSocket::has_frames_queued() const {
  int bytes = 0;
  return ioctl(socket_.get(), SIOCOUTQ, &bytes) == 0 && bytes > 0;
}

int SendSocket::set_priority(int priority) const {
  return set_option(socket_, SOL_SOCKET, SO_PRIORITY, priority);
}

void SendSocket::widen_buffer() const {
  constexpr int bytes = 64 * mebibyte;
  if (set_option(socket_, SOL_SOCKET, SO_SNDBUFFORCE, bytes) != 0)
    set_option(socket_, SOL_SOCKET, SO_SNDBUF, bytes);
}

void SendSocket::allow_sleeping() {
  if (set_option(socket_, SOL_SOCKET, SO_SNDTIMEO, timeval{.tv_usec = 20'000}) == 0) flags_ = 0;
}

}  // namespace perftest::packet
