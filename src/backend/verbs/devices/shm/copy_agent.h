#pragma once

#include <boost/core/noncopyable.hpp>
#include <thread>

#include "backend/verbs/devices/shm/access.h"
#include "backend/verbs/devices/shm/copiers.h"
#include "backend/verbs/devices/shm/peer.h"

namespace perftest::shm {

// Asks the peer's CopyAgent to perform the access. Throws if the peer does not answer.
void perform_through_agent(const Access& access, Peer& peer);

// The thread that serves this context's mailbox, once it has memory that cannot be shared.
class CopyAgent : boost::noncopyable {
 public:
  CopyAgent(Directory& directory, const Copiers& copiers);
  ~CopyAgent();

 private:
  void serve();

  Directory* directory_;
  const Copiers* copiers_;
  std::thread thread_;
};

}  // namespace perftest::shm
