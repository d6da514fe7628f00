#include "backend/verbs/xdp/xdp_port.h"

#include <bpf/bpf.h>
#include <linux/if_link.h>
#include <sys/socket.h>
#include <xdp/libxdp.h>

#include <algorithm>
#include <bit>
#include <cerrno>

#include "backend/verbs/devices/packet/packet_device.h"
#include "backend/verbs/xdp/programs.h"
#include "backend/verbs/xdp/xdp.h"
#include "host/ethtool.h"

namespace perftest::packet {
namespace {

[[noreturn]] void fail_xdp(const std::string& interface, int code) {
  if (code == EPERM)
    throw Error("cannot use AF_XDP on " + interface,
                "this process lacks CAP_BPF or CAP_NET_ADMIN, which a user namespace cannot give",
                "run it as root, or use AF_PACKET with -d " + interface);
  if (code == EBUSY || code == EEXIST)
    throw Error("cannot use AF_XDP on " + interface,
                "it has another XDP program, which we never replace",
                "use AF_PACKET with -d " + interface);
  throw system_failure("cannot use AF_XDP on " + interface, code, "it needs Linux 5.9 or later");
}

XdpQueue::Shape shape_for(const Interface& interface, const PortClaim& claim,
                          std::uint32_t queues) {
  const std::uint32_t chunk_bytes = xdp_chunk_bytes(interface.mtu_bytes);
  const auto for_each_queue =
      static_cast<std::uint32_t>(claim.backlog_bytes / chunk_bytes / queues);
  return {.chunk_bytes = chunk_bytes,
          .receive_chunks = std::bit_floor(std::max(for_each_queue, fewest_xdp_chunks)),
          .send_chunks = fewest_xdp_chunks};
}

bool is_zero_copy(const XdpSocket& socket) {
  xdp_options options{};
  socklen_t size = sizeof(options);
  return getsockopt(xsk_socket__fd(socket.get()), SOL_XDP, XDP_OPTIONS, &options, &size) == 0 &&
         (options.flags & XDP_OPTIONS_ZEROCOPY) != 0;
}

}  // namespace

XdpPort::XdpPort(const Interface& interface, const PortClaim& claim)
    : flows_(claim.signature.ports), queue_count_(0) {
  if (flows_.descriptor() < 0) fail_xdp(interface.name, errno);
  libxdp_set_print(nullptr);
  queue_count_ = receive_queue_count(interface.name).value_or(1);
  socket_map_ = Descriptor(bpf_map_create(BPF_MAP_TYPE_XSKMAP, "perftest_socks", sizeof(int),
                                          sizeof(int), claim.threads * queue_count_, nullptr));
  if (socket_map_)
    program_ = load_xdp_program(claim.signature, flows_, socket_map_.get(), queue_count_);
  if (!program_) fail_xdp(interface.name, errno);
  attach(interface);

  const std::uint32_t used = claim.receives ? queue_count_ : std::min(queue_count_, claim.threads);
  const XdpQueue::Shape shape = shape_for(interface, claim, used);
  room_ = shape.receive_chunks / 2 / claim.threads;
  // A queue's first socket binds its UMEM, and the others share that. It must outlive them.
  // It has no ring to send from, since zero copy sends in batches only where one socket has.
  unused_rings_.resize(used);
  for (std::uint32_t number = 0; number < used; ++number) {
    queues_.push_back(
        std::make_unique<XdpQueue>(interface.name, number, shape, mode_ == XdpMode::generic));
    first_sockets_.push_back(queues_.back()->open_socket(&unused_rings_[number], nullptr));
  }
  if (std::ranges::all_of(first_sockets_, is_zero_copy)) mode_ = XdpMode::zero_copy;
  // Some drivers reset their link for a program or a socket.
  await_running(interface.name, std::chrono::seconds(10));
}

// A link is refused where the interface has a program already, in either mode.
void XdpPort::attach(const Interface& interface) {
  const auto attach_in = [&](std::uint32_t mode) {
    const bpf_link_create_opts options{.sz = sizeof(options), .flags = mode};
    link_ = Descriptor(bpf_link_create(program_.get(), interface.index, BPF_XDP, &options));
    return link_ ? 0 : errno;
  };
  int code = attach_in(XDP_FLAGS_DRV_MODE);
  // The driver has no XDP, or none at this MTU.
  if (code == EOPNOTSUPP || code == ERANGE || code == EINVAL || code == ENOSPC) {
    code = attach_in(XDP_FLAGS_SKB_MODE);
    mode_ = XdpMode::generic;
    has_true_queues_ = records_receive_queues(interface);
  }
  if (code != 0) fail_xdp(interface.name, code);
}

void XdpPort::steer(PortRange ports, std::uint32_t link, std::span<const int> sockets) const {
  for (std::uint32_t queue = 0; queue < sockets.size(); ++queue)
    if (const std::uint32_t key = (link * queue_count_) + queue;
        bpf_map_update_elem(socket_map_.get(), &key, &sockets[queue], BPF_ANY) != 0)
      throw system_failure("cannot give the XDP program its sockets", errno);
  flows_.steer(ports, link);
}

}  // namespace perftest::packet
