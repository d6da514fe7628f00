#include "backend/frames/open_frames.h"

#include "backend/frames/frame_loops.h"
#include "backend/verbs/setup/verbs_backend.h"

namespace perftest {

std::unique_ptr<Backend> open_frames(const DeviceSelector& selector) {
  if (!selector.test.raw) return nullptr;
  return std::make_unique<VerbsBackend>(selector, frame_loops);
}

}  // namespace perftest
