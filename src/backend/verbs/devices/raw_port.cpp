#include "backend/verbs/devices/raw_port.h"

#include <string>

namespace perftest {

Error lacks_raw_capability(const std::string& device) {
  return Error("cannot send or receive raw frames on " + device, "this process lacks CAP_NET_RAW",
               "run it as root, grant it with 'sudo setcap cap_net_raw+ep' on this program, or try "
               "-d soft0 --loopback");
}

}  // namespace perftest
