#include "backend/verbs/xdp/xdp.h"

namespace perftest::packet {

std::unique_ptr<FlowLocator> locate_flows(const Interface& /*interface*/,
                                          const FrameSignature& /*signature*/) {
  return nullptr;
}

std::unique_ptr<Link> open_xdp_link(const Interface& interface) {
  throw Error("this build has no AF_XDP", "it needs libxdp and libbpf",
              "use AF_PACKET with -d " + interface.name)
      .as_unsupported();
}

}  // namespace perftest::packet
