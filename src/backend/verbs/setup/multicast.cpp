#include "backend/verbs/setup/multicast.h"

#include <netinet/in.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "util/error.h"

namespace perftest {
namespace {

constexpr std::uint32_t multicast_qp = 0xffffff;
constexpr Gid perftests_group{0xff, 1, 0, 0, 0, 2, 0xc9, 0x85};
// A port with an IPv4 GID uses this group, because it cannot reach upstream perftest's.
constexpr Gid ipv4_group{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 239, 201, 133, 0};

}  // namespace

Multicast::Multicast(Device& device, Port port, Path path)
    : device_(&device), port_(std::move(port)), path_(std::move(path)) {
  if (device.verbs() == nullptr || device.attributes().max_mcast_grp == 0)
    throw Error("--mcg (-g) cannot run", port_.device.name + " has no multicast").as_unsupported();
}

Multicast::~Multicast() {
  if (attached_ == nullptr) return;
  const auto gid = std::bit_cast<ibv_gid>(*group_.gid);
  ibv_detach_mcast(attached_, &gid, group_.lid);
}

void Multicast::receive_on(ibv_qp* qp, Side side, QpAddress& own) {
  Gid group = path_.group.value_or(is_ipv4(*port_.gid) ? ipv4_group : perftests_group);
  if (is_ipv4(group) != is_ipv4(*port_.gid))
    throw Error("only one of --MGID (-M) and this port's GID is an IPv4 address", {},
                "choose a GID of the group's family with -x");
  // Each side of a ping-pong has its own group, or it would receive its own messages.
  if (side == Side::client) ++group.back();

  own.gid = group;
  own.qp_number = multicast_qp;
  if (port_.is_ethernet)
    join_ip(group);
  else
    own.lid = join_subnet(group);
  const auto gid = std::bit_cast<ibv_gid>(group);
  if (const int code = ibv_attach_mcast(qp, &gid, own.lid); code != 0)
    throw system_failure("cannot attach a queue pair to the multicast group", code);
  attached_ = qp;
  group_ = own;
}

void Multicast::send_to(const QpAddress& group) {
  if (group.qp_number != multicast_qp || !group.gid)
    throw Error("the two sides disagree on --mcg (-g)", "the peer has joined no group");
  if (!port_.is_ethernet) static_cast<void>(join_subnet(*group.gid));
}

std::uint16_t Multicast::join_subnet(const Gid& group) {
  if (!subnet_) subnet_.emplace(port_.device.name, path_);
  return subnet_->join(group);
}

// The kernel then sends IGMP or MLD for the switches, and passes the group's packets to Soft-RoCE.
void Multicast::join_ip(const Gid& group) {
  const auto entries = device_->gids(path_.port);
  const auto own = std::ranges::find(entries, *path_.gid_index, &ibv_gid_entry::gid_index);
  if (own == entries.end() || own->gid_type != IBV_GID_TYPE_ROCE_V2) return;

  group_req request{.gr_interface = own->ndev_ifindex};
  if (is_ipv4(group)) {
    sockaddr_in address{.sin_family = AF_INET};
    std::memcpy(&address.sin_addr, &group[12], sizeof(address.sin_addr));
    std::memcpy(&request.gr_group, &address, sizeof(address));
  } else {
    const sockaddr_in6 address{.sin6_family = AF_INET6,
                               .sin6_addr = std::bit_cast<in6_addr>(group)};
    std::memcpy(&request.gr_group, &address, sizeof(address));
  }
  ip_membership_ = Descriptor::checked(
      socket(request.gr_group.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0), "create a socket");
  if (setsockopt(ip_membership_.get(), is_ipv4(group) ? IPPROTO_IP : IPPROTO_IPV6, MCAST_JOIN_GROUP,
                 &request, sizeof(request)) != 0)
    throw system_failure("cannot join the multicast group at IP level", errno);
}

}  // namespace perftest
