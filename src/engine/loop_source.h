#pragma once

#include <boost/core/noncopyable.hpp>
#include <cstdint>
#include <memory>
#include <optional>

#include "engine/loop.h"
#include "engine/stream_config.h"

namespace perftest {

// Makes the loop for each round on one thread's QPs. For a back end that has a `Queue`, this is
// `QueueLoops`.
class LoopSource : boost::noncopyable {
 public:
  virtual ~LoopSource() = default;

  // The first receives are posted on return, and nothing has been sent.
  [[nodiscard]] virtual std::unique_ptr<Loop> make_loop(const LoopContext& context,
                                                        const StreamConfig& config) = 0;
  // This is the queue's own `sleep`.
  virtual void sleep(int descriptor, Duration longest) = 0;
  // How many messages can wait for this side, if its posted receives do not decide that.
  [[nodiscard]] virtual std::optional<std::uint64_t> receive_room() const { return std::nullopt; }
};

}  // namespace perftest
