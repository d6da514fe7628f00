#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "backend/frames/wire.h"

namespace perftest {

// No request is given up sooner.
inline constexpr std::chrono::milliseconds least_loss_timeout(100);

// How a latency client's first request was answered.
struct Contact {
  std::uint64_t first = 0;  // the number of the first frame that counts; those before were tries
  std::uint64_t next = 0;
  std::uint64_t first_lost = 0;  // The tries from this frame on found the server listening.
  Ticks sent_at;
  Ticks answered_at;
  Ticks patience;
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
// dead flow ends the run. A request is the rotation's burst, with a reply wanted to its last frame.
// Gives nothing at a stop, and throws after the timeout.
[[nodiscard]] std::optional<Contact> make_contact(const LoopContext& context,
                                                  const StreamConfig& round);

}  // namespace perftest
