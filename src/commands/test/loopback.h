#pragma once

#include <sys/types.h>

#include <boost/core/noncopyable.hpp>

#include "backend/verbs/devices/system/cm.h"
#include "control/channel.h"
#include "options/options.h"

namespace perftest {

// The server of --loopback: a child process that prints nothing, since its errors cross the
// channel. It must be made before any thread is started or device opened.
class LoopbackServer : boost::noncopyable {
 public:
  explicit LoopbackServer(const Options& options);
  ~LoopbackServer();

  [[nodiscard]] Channel take_channel() { return std::move(channel_); }

 private:
  Channel channel_{Descriptor()};
  Descriptor exited_;  // It hangs up when the child exits.
  pid_t process_ = -1;
};

// Creates the private veth pair that stands for soft0 in a raw Ethernet tool.
void make_private_pair(const Options& options);

// With -R, builds one end's route to the other from the addresses of the two devices.
[[nodiscard]] std::optional<CmRoute> loopback_route(const Options& options, Side side);

}  // namespace perftest
