#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "packet/checksum.h"
#include "packet/headers.h"
#include "packet/tag.h"

namespace perftest {

inline constexpr std::uint16_t tcp_window = 8192;

// Makes one side's frames. A slot is filled once, and then only what differs is written for each
// frame.
class Framer {
 public:
  // `size` includes the FCS, and must have room for the headers.
  Framer(const Headers& headers, std::uint32_t size, std::uint32_t flows);

  // Slots must be filled again after this.
  void resize(std::uint32_t size);
  // From now on the caller writes what follows each tag, before the headers are written.
  void use_patterns();
  [[nodiscard]] bool uses_patterns() const { return uses_patterns_; }
  [[nodiscard]] Bytes after_tag(Bytes slot) const {
    return slot.subspan(headers_.payload_at() + Tag::bytes);
  }

  // Returns the posted length, which excludes the FCS.
  [[nodiscard]] std::uint32_t bytes() const { return static_cast<std::uint32_t>(blank_.size()); }
  [[nodiscard]] bool carries_tags() const { return bytes() >= headers_.payload_at() + Tag::bytes; }

  void fill(Bytes slot) const { std::ranges::copy(blank_, slot.begin()); }
  // Writes only what differs between frames, in time that does not depend on their size.
  void write_headers(Bytes slot, std::uint32_t flow, const std::optional<Tag>& tag);

  // Sets the destination MAC, for a server that was not given its client's.
  void address_to(const Mac& mac) { headers_.destination.mac = mac; }

 private:
  [[nodiscard]] std::uint16_t type() const;
  void build_network();
  void build_transport();

  Headers headers_;
  std::vector<std::uint8_t> blank_;  // This template frame has zeros in the per-frame fields.
  Checksum blank_sum_;
  std::vector<std::uint32_t> tcp_sequences_;
  unsigned written_ = 0;
  bool uses_patterns_ = false;
};

}  // namespace perftest
