#include "packet/address.h"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <charconv>
#include <cstddef>

namespace perftest {

std::optional<Mac> parse_mac(std::string_view text) {
  Mac mac;
  if (text.size() != (3 * mac.bytes.size()) - 1 || (text[2] != ':' && text[2] != '-'))
    return std::nullopt;
  for (std::size_t index = 0; index < mac.bytes.size(); ++index) {
    const std::string_view pair = text.substr(3 * index, 2);
    if (index > 0 && text[(3 * index) - 1] != text[2]) return std::nullopt;
    if (std::from_chars(pair.begin(), pair.end(), mac.bytes.at(index), 16).ptr != pair.end())
      return std::nullopt;
  }
  return mac;
}

std::optional<IpAddress> parse_ip(std::string_view text) {
  IpAddress address{.is_v6 = text.find(':') != std::string_view::npos};
  if (inet_pton(address.is_v6 ? AF_INET6 : AF_INET, std::string(text).c_str(),
                address.bytes.data()) != 1)
    return std::nullopt;
  return address;
}

std::string show(const Mac& mac) {
  std::string text;
  for (const unsigned byte : mac.bytes) text += fmt::format(":{:02X}", byte);
  return text.substr(1);
}

std::string show(const IpAddress& address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(address.is_v6 ? AF_INET6 : AF_INET, address.bytes.data(), text.data(),
                   text.size());
}

Mac group_mac(const IpAddress& group) {
  return {{0x01, 0x00, 0x5e, static_cast<std::uint8_t>(group.bytes[1] & 0x7fU), group.bytes[2],
           group.bytes[3]}};
}

std::optional<std::array<std::uint8_t, 16>> parse_mapped_ip(std::string_view text) {
  const auto address = parse_ip(text);
  if (!address) return std::nullopt;
  return address->is_v6 ? address->bytes : parse_ip("::ffff:" + std::string(text))->bytes;
}

}  // namespace perftest
