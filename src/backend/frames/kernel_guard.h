#pragma once

#include <optional>
#include <string>

#include "host/netlink.h"
#include "packet/signature.h"

namespace perftest {

// Keeps the kernel from answering, delivering or forwarding a test's frames. It is an nftables rule
// at the interface's ingress, which comes after packet sockets have had their copy. The table
// belongs to our netlink socket, so the kernel removes it however the process ends.
class KernelGuard {
 public:
  // Nothing without CAP_NET_ADMIN, or before Linux 5.13.
  [[nodiscard]] static std::optional<KernelGuard> raise(const std::string& interface,
                                                        const FrameSignature& signature);

 private:
  explicit KernelGuard(NetlinkSocket owner) : owner_(std::move(owner)) {}

  NetlinkSocket owner_;
};

}  // namespace perftest
