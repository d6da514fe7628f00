#pragma once

#include <pthread.h>

#include "backend/verbs/devices/system/cm.h"
#include "control/channel.h"
#include "control/listener.h"
#include "workload/plan.h"

namespace perftest {

struct CmChannel {
  Channel channel;
  CmRoute route;
};

// The control connection of -z and -R. The link's thread runs on the CPUs of `neighbour`.

// With -R, the connection goes out through the named device, if that device has an address.
[[nodiscard]] CmChannel dial_over_cm(const Plan& plan, const Stop& stop, pthread_t neighbour);
class CmListener final : public Listener {
 public:
  CmListener(const Control& control, pthread_t neighbour);

  [[nodiscard]] int descriptor() const override { return events_.descriptor(); }
  [[nodiscard]] std::optional<PendingClient> accept() override;
  // The limit is low because each pending client takes a QP, locked memory and a thread.
  [[nodiscard]] std::size_t room() const override { return 4; }

 private:
  pthread_t neighbour_;
  CmEvents events_;
  CmId listener_;
};

}  // namespace perftest
