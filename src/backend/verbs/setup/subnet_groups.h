#pragma once

#include <boost/core/noncopyable.hpp>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "workload/stream_plan.h"

namespace perftest {

// Finds the P_Key index that reaches the subnet administrator: the default partition's, preferring
// full membership. On Azure it is not the first entry.
[[nodiscard]] std::optional<std::uint16_t> default_pkey_index(std::span<const std::uint16_t> pkeys);

// A port's memberships of InfiniBand multicast groups, granted by the subnet administrator. The
// first port to join creates a group. The destructor leaves them all.
class SubnetGroups : boost::noncopyable {
 public:
  SubnetGroups(const std::string& device, const Path& path);
  ~SubnetGroups();

  // Gives the group's LID.
  std::uint16_t join(const Gid& group);

 private:
  std::uint16_t ask(std::uint8_t method, const Gid& group);

  Gid port_gid_{};
  Path path_;
  std::uint16_t partition_ = 0;
  int administrator_pkey_index_ = 0;
  int administrator_lid_ = 0;
  int administrator_level_ = 0;
  int port_ = -1;
  int agent_ = -1;
  std::map<Gid, std::uint16_t> lids_;
};

}  // namespace perftest
