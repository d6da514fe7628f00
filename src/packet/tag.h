#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "packet/bytes.h"

namespace perftest {

// How the sender of a stream runs, which decides what its loss means. Tags carry these numbers.
enum class StreamKind : std::uint8_t { unknown = 0, counted = 1, paced = 2, overload = 3 };

// The header at the start of our payload. Without a control connection, it is all that the receiver
// learns about the run. Its layout is fixed: see docs/protocol.md.
struct Tag {
  // If the type field is a length, these bytes also read as a well-formed LLC header.
  static constexpr std::uint32_t magic = 0x707403;
  static constexpr std::uint32_t pattern_mark = 0x000200;  // This bit is added to the magic number.
  static constexpr std::uint32_t bytes = 14;
  static constexpr std::uint32_t bytes_with_send_time = 18;
  // This many final frames each say how many follow, so that losing the last one is detected.
  static constexpr std::uint8_t closing_frames = 8;

  std::uint64_t sequence = 0;  // This has 48 bits. Warm-up frames are numbered separately.
  std::uint16_t flows = 1;
  std::uint16_t burst = 1;  // This many consecutive frames go on one flow.
  bool opening = false;     // This marks a handshake frame, sent before the first reply.
  bool warm_up = false;
  bool after_loss = false;  // The sender waited more than a round trip before this frame.
  bool wants_reply = false;
  std::optional<std::uint8_t> frames_left;
  // Closing frames have no room for the last two. The time is on the sender's clock, and wraps.
  StreamKind kind = StreamKind::unknown;
  std::optional<std::uint32_t> send_time_ns;

  // A handshake reply does not need `after_loss` and `burst`, so they carry the listening time.
  static constexpr double listening_steps_per_second = 100;
  void tell_listening_time(double seconds) {
    const double steps = std::min<double>(seconds * listening_steps_per_second, UINT16_MAX);
    after_loss = steps >= 1;
    if (after_loss) burst = static_cast<std::uint16_t>(steps);
  }
  [[nodiscard]] double listening_seconds() const {
    return after_loss ? burst / listening_steps_per_second : 0;
  }

  friend bool operator==(const Tag&, const Tag&) = default;
};

// `has_pattern` says that the rest of the payload is the pattern of --verify.
void write_tag(Bytes payload, const Tag& tag, bool has_pattern = false);
// The payload must start with a tag.
[[nodiscard]] bool has_pattern(ConstBytes payload);
// Returns nothing if the payload is too short, or does not start with a tag.
[[nodiscard]] std::optional<Tag> read_tag(ConstBytes payload);

}  // namespace perftest
