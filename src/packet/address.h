#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace perftest {

struct Mac {
  std::array<std::uint8_t, 6> bytes{};

  [[nodiscard]] bool is_multicast() const { return (bytes[0] & 1U) != 0; }
  friend auto operator<=>(const Mac&, const Mac&) = default;
};

struct IpAddress {
  bool is_v6 = false;
  std::array<std::uint8_t, 16> bytes{};  // IPv4 uses the first four.

  [[nodiscard]] bool is_ipv4_multicast() const { return !is_v6 && bytes[0] >> 4U == 0xe; }
  // A multicast address, or IPv4's reserved ones with its broadcast address.
  [[nodiscard]] bool is_group() const { return bytes[0] >= (is_v6 ? 0xff : 0xe0); }
  [[nodiscard]] bool is_link_local() const {
    return is_v6 && bytes[0] == 0xfe && (bytes[1] & 0xc0U) == 0x80;
  }
  friend bool operator==(const IpAddress&, const IpAddress&) = default;
};

// Accepts six pairs of hexadecimal digits in either case, separated by colons or hyphens.
[[nodiscard]] std::optional<Mac> parse_mac(std::string_view text);
[[nodiscard]] std::optional<IpAddress> parse_ip(std::string_view text);
// Parses an IP address, mapping IPv4 to ::ffff:a.b.c.d as a GID does.
[[nodiscard]] std::optional<std::array<std::uint8_t, 16>> parse_mapped_ip(std::string_view text);

// Formats the MAC in capitals, as upstream perftest does.
[[nodiscard]] std::string show(const Mac& mac);
[[nodiscard]] std::string show(const IpAddress& address);

// The MAC of an IPv4 multicast group (RFC 1112, section 6.4).
[[nodiscard]] Mac group_mac(const IpAddress& group);

}  // namespace perftest
