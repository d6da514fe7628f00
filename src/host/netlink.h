#pragma once

#include <netlink/msg.h>
#include <netlink/netlink.h>

#include <memory>

#include "util/error.h"

namespace perftest {

using NetlinkSocket = std::unique_ptr<nl_sock, void (*)(nl_sock*)>;
using NetlinkMessage = std::unique_ptr<nl_msg, void (*)(nl_msg*)>;

// Null if the kernel lacks the protocol.
[[nodiscard]] inline NetlinkSocket open_netlink(int protocol) {
  NetlinkSocket socket(nl_socket_alloc(), nl_socket_free);
  if (!socket) throw std::bad_alloc();
  if (nl_connect(socket.get(), protocol) < 0) socket.reset();
  return socket;
}

[[nodiscard]] inline NetlinkSocket open_route_netlink() {
  NetlinkSocket socket = open_netlink(NETLINK_ROUTE);
  if (!socket) throw Error("cannot ask the kernel about its network", "no netlink socket opens");
  return socket;
}

// The message starts with its family's own header.
[[nodiscard]] NetlinkMessage netlink_message(int type, int flags, auto header) {
  NetlinkMessage message(nlmsg_alloc_simple(type, flags), nlmsg_free);
  if (!message || nlmsg_append(message.get(), &header, sizeof(header), NLMSG_ALIGNTO) < 0)
    throw std::bad_alloc();
  return message;
}

}  // namespace perftest
