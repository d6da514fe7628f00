#pragma once

#include <cstdint>
#include <optional>

#include "backend/frames/frame_port.h"
#include "engine/loss_timer.h"

namespace perftest {

// How a latency client's first request was answered.
struct Handshake {
  std::uint64_t first = 0;  // This frame is the first that counts. Those before it were tries.
  std::uint64_t next = 0;
  std::uint64_t first_lost = 0;  // The tries from this frame on found the server listening.
  Ticks sent_at;
  Ticks answered_at;
  Ticks loss_timeout;
  bool is_tagged = false;
  bool gives_sample = false;
};

// The tag of a server's reply. To a try, it says for how long the server has listened.
[[nodiscard]] inline std::optional<Tag> reply_to(std::optional<Tag> request,
                                                 const LoopContext& context,
                                                 Ticks listening_since) {
  if (request && request->opening) [[unlikely]]
    request->tell_listening_time(
        context.clock->rate().seconds(context.clock->now() - listening_since));
  return request;
}

// Sends a request on each flow in turn until one is answered, so that neither a late server nor a
// dead flow ends the run. A request is one flow's burst of frames, with a reply wanted to its last
// frame. Gives nothing at a stop, and throws after the timeout.
[[nodiscard]] std::optional<Handshake> shake_hands(FramePort& port, const LoopContext& context,
                                                   const StreamConfig& config);

}  // namespace perftest
