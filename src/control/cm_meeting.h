#pragma once

#include <pthread.h>

#include <functional>

#include "control/channel.h"
#include "devices/system/cm.h"
#include "parameters/plan.h"

namespace perftest {

struct CmMeeting {
  Channel channel;
  CmRoute route;
};

// The control connection of -z and -R. The link's thread runs where `neighbour` does.

// With -R, it leaves through the device that is named, if that has an address.
[[nodiscard]] CmMeeting dial_over_cm(const Plan& plan, const Stop& stop, pthread_t neighbour);
// Calls `listening`, and then waits without a deadline.
[[nodiscard]] CmMeeting accept_over_cm(const Plan& plan, const Stop& stop, pthread_t neighbour,
                                       const std::function<void()>& listening);

}  // namespace perftest
