#include "host/private_network.h"

#include <linux/if_link.h>
#include <linux/rtnetlink.h>
#include <linux/veth.h>
#include <net/if.h>
#include <sched.h>
#include <sys/socket.h>

#include <cerrno>
#include <fstream>

#include "util/descriptor.h"
#include "util/error.h"

namespace perftest {
namespace {

constexpr const char* remedy =
    "run it as root, allow user namespaces (sysctl user.max_user_namespaces, and on Ubuntu "
    "kernel.apparmor_restrict_unprivileged_userns), or use an interface with -d";

template <class Plain>
std::string bytes_of(const Plain& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

std::string attribute(unsigned short type, const std::string& content) {
  std::string bytes =
      bytes_of(rtattr{.rta_len = static_cast<unsigned short>(RTA_LENGTH(content.size())),
                      .rta_type = type}) +
      content;
  bytes.resize(RTA_ALIGN(bytes.size()));
  return bytes;
}

std::string link_named(const std::string& name, unsigned flags = 0) {
  return bytes_of(ifinfomsg{.ifi_flags = flags, .ifi_change = flags}) +
         attribute(IFLA_IFNAME, name + '\0');
}

// Returns the errno, or 0.
int change_link(const Descriptor& kernel, unsigned flags, const std::string& content) {
  const std::string request =
      bytes_of(
          nlmsghdr{.nlmsg_len = static_cast<std::uint32_t>(NLMSG_LENGTH(content.size())),
                   .nlmsg_type = RTM_NEWLINK,
                   .nlmsg_flags = static_cast<std::uint16_t>(NLM_F_REQUEST | NLM_F_ACK | flags)}) +
      content;
  struct {
    nlmsghdr header;
    nlmsgerr outcome;
  } answer{};
  if (send(kernel.get(), request.data(), request.size(), 0) < 0 ||
      recv(kernel.get(), &answer, sizeof(answer), 0) < 0)
    return errno;
  return -answer.outcome.error;
}

}  // namespace

void enter_private_network(const std::string& one_end, const std::string& other_end,
                           std::uint32_t mtu_bytes) {
  if (unshare(CLONE_NEWNET) != 0 && unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0)
    throw system_failure("cannot make a private network namespace", errno, remedy);
  // Where this can be written, the kernel sends nothing of its own on the pair.
  std::ofstream("/proc/sys/net/ipv6/conf/default/disable_ipv6") << 1;

  const Descriptor kernel = Descriptor::checked(
      socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE), "open a netlink socket");
  const std::string mtu = attribute(IFLA_MTU, bytes_of(mtu_bytes));
  const std::string kind =
      attribute(IFLA_INFO_KIND, "veth") +
      attribute(IFLA_INFO_DATA, attribute(VETH_INFO_PEER, link_named(other_end) + mtu));
  int code = change_link(kernel, NLM_F_CREATE | NLM_F_EXCL,
                         link_named(one_end) + mtu + attribute(IFLA_LINKINFO, kind));
  if (code == 0) code = change_link(kernel, 0, link_named(one_end, IFF_UP));
  if (code == 0) code = change_link(kernel, 0, link_named(other_end, IFF_UP));
  if (code != 0)
    throw system_failure("cannot make a private veth pair", code,
                         code == EOPNOTSUPP ? "load the kernel's veth module" : remedy);
}

}  // namespace perftest
