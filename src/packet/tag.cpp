#include "packet/tag.h"

namespace perftest {
namespace {

constexpr unsigned opening = 0x80;
constexpr unsigned warm_up = 0x40;
constexpr unsigned after_loss = 0x20;
constexpr unsigned wants_reply = 0x10;
constexpr unsigned closing = 0x08;
constexpr unsigned frames_left = 0x07;
constexpr unsigned has_send_time = 0x04;
constexpr unsigned stream_kind = 0x03;

}  // namespace

void write_tag(Bytes payload, const Tag& tag, bool has_pattern) {
  const unsigned of_stream =
      (tag.send_time_ns ? has_send_time : 0) | static_cast<unsigned>(tag.kind);
  const unsigned flags = (tag.opening ? opening : 0) | (tag.warm_up ? warm_up : 0) |
                         (tag.after_loss ? after_loss : 0) | (tag.wants_reply ? wants_reply : 0) |
                         (tag.frames_left ? closing | *tag.frames_left : of_stream);
  write32(payload, 0, (Tag::magic | (has_pattern ? Tag::pattern_mark : 0)) << 8U | flags);
  write16(payload, 4, tag.flows);
  write16(payload, 6, tag.burst);
  write16(payload, 8, tag.sequence >> 32U);
  write32(payload, 10, tag.sequence);
  if (tag.send_time_ns && !tag.frames_left) write32(payload, Tag::bytes, *tag.send_time_ns);
}

bool has_pattern(ConstBytes payload) { return (read32(payload, 0) >> 8U & Tag::pattern_mark) != 0; }

std::optional<Tag> read_tag(ConstBytes payload) {
  if (payload.size() < Tag::bytes || (read32(payload, 0) >> 8U & ~Tag::pattern_mark) != Tag::magic)
    return std::nullopt;
  const unsigned flags = payload[3];
  Tag tag{.sequence = std::uint64_t{read16(payload, 8)} << 32U | read32(payload, 10),
          .flows = read16(payload, 4),
          .burst = read16(payload, 6),
          .opening = (flags & opening) != 0,
          .warm_up = (flags & warm_up) != 0,
          .after_loss = (flags & after_loss) != 0,
          .wants_reply = (flags & wants_reply) != 0};
  if ((flags & closing) != 0)
    tag.frames_left = flags & frames_left;
  else
    tag.kind = static_cast<StreamKind>(flags & stream_kind);
  if (!tag.frames_left && (flags & has_send_time) != 0 &&
      payload.size() >= Tag::bytes_with_send_time)
    tag.send_time_ns = read32(payload, Tag::bytes);
  if (tag.flows == 0 || tag.burst == 0) return std::nullopt;
  return tag;
}

}  // namespace perftest
