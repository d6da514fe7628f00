#include "backend/frames/path/ports.h"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <set>
#include <string>

#include "backend/frames/path/routes.h"
#include "util/error.h"
#include "util/text.h"

namespace perftest {
namespace {

constexpr std::uint32_t ports_in_block = 1000;
constexpr std::uint32_t end_of_ports = 65536;

// The kernel prints an address as 32-bit words in host order.
IpAddress address_in_proc(std::string_view digits) {
  IpAddress address{.is_v6 = digits.size() > 8};
  for (std::size_t word = 0; word < std::min<std::size_t>(digits.size() / 8, 4); ++word) {
    const auto value = static_cast<std::uint32_t>(
        std::stoul(std::string(digits.substr(8 * word, 8)), nullptr, 16));
    std::memcpy(&address.bytes.at(4 * word), &value, sizeof(value));
  }
  return address;
}

// An IPv6 socket may also take IPv4.
bool takes_frames_to(const IpAddress& bound, const IpAddress& address) {
  if (bound.bytes == IpAddress{}.bytes) return bound.is_v6 || !address.is_v6;
  return bound == address || (bound.is_v6 && bound.bytes == parse_mapped_ip(show(address)));
}

// Reading the table, unlike a trial bind, needs no privilege and disturbs no program.
std::set<std::uint32_t> busy_ports(const IpAddress& address, Protocol protocol) {
  constexpr std::string_view time_wait = "06";
  std::set<std::uint32_t> ports;
  if (!is_address_of_host(address)) return ports;
  for (const char* family : {"", "6"}) {
    std::ifstream table(
        fmt::format("/proc/self/net/{}{}", protocol == Protocol::tcp ? "tcp" : "udp", family));
    for (std::string line; std::getline(table, line);) {
      const std::vector<std::string_view> words = words_of(line);
      const std::size_t colon = words.size() > 3 ? words[1].find(':') : std::string_view::npos;
      if (colon != std::string_view::npos && words[3] != time_wait &&
          takes_frames_to(address_in_proc(words[1].substr(0, colon)), address))
        ports.insert(static_cast<std::uint32_t>(
            std::stoul(std::string(words[1].substr(colon + 1)), nullptr, 16)));
    }
  }
  return ports;
}

std::optional<std::uint16_t> first_among(const std::set<std::uint32_t>& busy, PortRange ports) {
  const auto found = busy.lower_bound(ports.first);
  if (found == busy.end() || !ports.contains(*found)) return std::nullopt;
  return static_cast<std::uint16_t>(*found);
}

// An abstract socket's name belongs to the network namespace, and goes with its process.
Descriptor lock_block(const IpAddress& address, std::uint32_t first_port) {
  Descriptor lock =
      Descriptor::checked(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "create a socket");
  sockaddr_un name{.sun_family = AF_UNIX};
  fmt::format("perftest-ng/{}/{}", show(address), first_port)
      .copy(&name.sun_path[1], sizeof(name.sun_path) - 1);
  if (bind(lock.get(), reinterpret_cast<const sockaddr*>(&name), sizeof(name)) != 0) return {};
  return lock;
}

}  // namespace

std::optional<std::uint16_t> first_busy_port(const Headers& own, PortRange ports) {
  if (!own.has_ports() || !own.shows_network()) return std::nullopt;
  return first_among(busy_ports(*own.source.address, own.protocol), ports);
}

PortReservation::PortReservation(const IpAddress& address, Protocol protocol, std::uint32_t count,
                                 std::uint32_t preferred) {
  const std::set<std::uint32_t> busy = busy_ports(address, protocol);
  constexpr std::uint32_t all_blocks = (end_of_ports / ports_in_block) + 1;
  for (std::uint32_t tried = 0; tried < all_blocks; ++tried) {
    const PortRange ports{((preferred / ports_in_block) + tried) % all_blocks * ports_in_block,
                          count};
    if (ports.first == 0 || ports.last() >= end_of_ports || first_among(busy, ports)) continue;
    blocks_.clear();
    for (std::uint32_t block = ports.first; ports.contains(block); block += ports_in_block)
      blocks_.push_back(lock_block(address, block));
    first_ = static_cast<std::uint16_t>(ports.first);
    if (std::ranges::all_of(blocks_, [](const Descriptor& lock) { return bool{lock}; })) return;
  }
  throw Error(fmt::format("{} has no {} free ports in a row", show(address), count), {},
              "give fewer --flows, or name the first ports with -k and -K");
}

}  // namespace perftest
