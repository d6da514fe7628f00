#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "packet/checksum.h"
#include "packet/headers.h"
#include "packet/run_writer.h"
#include "packet/tag.h"

namespace perftest {

inline constexpr std::uint32_t tcp_acknowledgement = 1;
inline constexpr std::uint16_t tcp_length_and_flags = 0x5018;  // It is five words, PSH and ACK.
inline constexpr std::uint16_t tcp_window = 8192;

// Makes one side's frames. A slot is filled once, and then only what differs is written for each
// frame.
class Framer {
 public:
  // `size` includes the FCS, and must have room for the headers.
  Framer(const Headers& headers, std::uint32_t size, std::uint32_t flows);

  // Each of the next four calls changes the frames, so slots must be filled again after it.
  void resize(std::uint32_t size) { use_sizes({size}); }
  // A frame may have any of these sizes, which ascend.
  void use_sizes(const std::vector<std::uint32_t>& sizes);
  // From now on the caller writes what follows each tag, before the headers are written.
  void use_patterns();
  // Sets the destination MAC, for a server that was not given its client's.
  void address_to(const Mac& mac);

  [[nodiscard]] const Mac& destination() const { return headers_.destination.mac; }
  [[nodiscard]] bool uses_patterns() const { return uses_patterns_; }
  [[nodiscard]] Bytes after_tag(Bytes slot) const {
    return slot.subspan(headers_.payload_at() + Tag::bytes);
  }

  // Returns the posted length of the largest frame, which excludes the FCS.
  [[nodiscard]] std::uint32_t bytes() const { return blanks_.back().bytes(); }
  [[nodiscard]] bool carries_tags() const { return payload_bytes_ >= Tag::bytes; }
  [[nodiscard]] bool carries_send_times() const {
    return payload_bytes_ >= Tag::bytes_with_send_time && !uses_patterns_;
  }

  void fill(Bytes slot) const { std::ranges::copy(blanks_.back().frame, slot.begin()); }
  // Writes only what differs between frames, in time that does not depend on their size. The length
  // of `slot` is the frame's.
  void write_headers(Bytes slot, std::uint32_t flow, const std::optional<Tag>& tag);

  // False if frames differ in more than a `RunWriter` writes.
  [[nodiscard]] bool can_write_runs() const {
    return blanks_.size() == 1 && !uses_patterns_ &&
           (!headers_.vlan || headers_.vlan->priority != Vlan::every_priority);
  }
  // Its frames have this tag, apart from the low 32 bits of the sequence number.
  [[nodiscard]] RunWriter run_writer(const Tag& tag);

 private:
  // A frame with zeros in the fields that differ from one to the next.
  struct Blank {
    std::vector<std::uint8_t> frame;
    Checksum sum;

    [[nodiscard]] std::uint32_t bytes() const { return static_cast<std::uint32_t>(frame.size()); }
  };

  void rebuild();
  [[nodiscard]] Blank build(std::uint32_t size) const;
  [[nodiscard]] std::uint16_t type(std::uint32_t bytes) const;
  void build_network(Bytes frame) const;
  void build_transport(Blank& blank) const;
  [[nodiscard]] std::uint32_t tag_room() const;
  [[nodiscard]] std::uint32_t first_ports() const {
    return std::uint32_t{headers_.source.port} << 16U | headers_.destination.port;
  }

  Headers headers_;
  std::vector<std::uint32_t> sizes_;
  std::vector<Blank> blanks_;
  std::uint32_t payload_bytes_ = 0;  // This is of the smallest frame.
  std::vector<std::uint32_t> tcp_sequences_;
  unsigned written_ = 0;
  bool uses_patterns_ = false;
};

}  // namespace perftest
