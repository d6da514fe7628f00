#include "host/private_network.h"

#include <net/if.h>
#include <netlink/route/link.h>
#include <netlink/route/link/veth.h>
#include <sched.h>

#include <cerrno>
#include <fstream>
#include <memory>

#include "host/netlink.h"
#include "util/error.h"

namespace perftest {
namespace {

constexpr const char* remedy =
    "run it as root, allow user namespaces (sysctl user.max_user_namespaces, and on Ubuntu "
    "kernel.apparmor_restrict_unprivileged_userns), or use an interface with -d";

using NetlinkLink = std::unique_ptr<rtnl_link, void (*)(rtnl_link*)>;

// Throws if `result`, the return value of a libnl call, is an error.
void check_netlink(int result) {
  if (result < 0)
    throw Error("cannot make a private veth pair", nl_geterror(result),
                result == -NLE_OPNOTSUPP ? "load the kernel's veth module" : remedy);
}

void add_veth_pair(nl_sock* kernel, const std::string& one_end, const std::string& other_end,
                   std::uint32_t mtu_bytes) {
  const NetlinkLink link(rtnl_link_veth_alloc(), rtnl_link_put);
  if (!link) throw std::bad_alloc();
  const NetlinkLink peer(rtnl_link_veth_get_peer(link.get()), rtnl_link_put);
  rtnl_link_set_name(link.get(), one_end.c_str());
  rtnl_link_set_name(peer.get(), other_end.c_str());
  rtnl_link_set_mtu(link.get(), mtu_bytes);
  rtnl_link_set_mtu(peer.get(), mtu_bytes);
  check_netlink(rtnl_link_add(kernel, link.get(), NLM_F_CREATE | NLM_F_EXCL));
}

void set_up(nl_sock* kernel, const std::string& name) {
  const NetlinkLink link(rtnl_link_alloc(), rtnl_link_put);
  if (!link) throw std::bad_alloc();
  rtnl_link_set_name(link.get(), name.c_str());
  rtnl_link_set_flags(link.get(), IFF_UP);
  // Without NLM_F_CREATE, this changes the link of that name.
  check_netlink(rtnl_link_add(kernel, link.get(), 0));
}

}  // namespace

void enter_private_network(const std::string& one_end, const std::string& other_end,
                           std::uint32_t mtu_bytes) {
  if (unshare(CLONE_NEWNET) != 0 && unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0)
    throw system_failure("cannot make a private network namespace", errno, remedy);
  // Disabling IPv6, where allowed, stops the kernel from sending its own frames on the pair.
  std::ofstream("/proc/sys/net/ipv6/conf/default/disable_ipv6") << 1;

  const NetlinkSocket kernel = open_route_netlink();
  add_veth_pair(kernel.get(), one_end, other_end, mtu_bytes);
  set_up(kernel.get(), one_end);
  set_up(kernel.get(), other_end);
}

}  // namespace perftest
