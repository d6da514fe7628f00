#pragma once

#include <sys/types.h>

#include "backend/verbs/devices/system/cm.h"
#include "control/channel.h"
#include "options/options.h"

namespace perftest {

// The server of --loopback: a child process that prints nothing, since its errors cross the
// channel. It must be made before any thread is started or device opened.
class LoopbackServer {
 public:
  explicit LoopbackServer(const Options& options);
  LoopbackServer(const LoopbackServer&) = delete;
  LoopbackServer& operator=(const LoopbackServer&) = delete;
  ~LoopbackServer();

  [[nodiscard]] Channel take_channel() { return std::move(channel_); }

 private:
  Channel channel_{Descriptor()};
  Descriptor exited_;  // hangs up when the child has
  pid_t process_ = -1;
};

// To a raw Ethernet tool, soft0 is one end of a private veth pair, which this makes.
void make_way_back(const Options& options);

// With -R, one end's way to the other, from the two devices' addresses.
[[nodiscard]] std::optional<CmRoute> loopback_route(const Options& options, Side side);

}  // namespace perftest
