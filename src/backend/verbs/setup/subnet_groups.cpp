#include "backend/verbs/setup/subnet_groups.h"

#include <endian.h>
#include <fmt/format.h>
#include <infiniband/umad.h>
#include <infiniband/umad_sa.h>
#include <infiniband/umad_sa_mcm.h>

#include <algorithm>
#include <cstring>
#include <random>
#include <vector>

#include "backend/verbs/setup/qp_set.h"
#include "util/error.h"

namespace perftest {
namespace {

constexpr int try_ms = 1000;
constexpr int retries = 3;
constexpr const char* remedy =
    "check that a subnet manager runs, and that this user may open /dev/infiniband/umad*";

}  // namespace

std::optional<std::uint16_t> default_pkey_index(std::span<const std::uint16_t> pkeys) {
  constexpr std::uint16_t full_member = 0xffff;
  constexpr std::uint16_t limited_member = 0x7fff;
  for (const std::uint16_t wanted : {full_member, limited_member})
    if (const auto found = std::ranges::find(pkeys, wanted); found != pkeys.end())
      return static_cast<std::uint16_t>(found - pkeys.begin());
  return std::nullopt;
}

SubnetGroups::SubnetGroups(const std::string& device, const Path& path) : path_(path) {
  const std::string what = "cannot reach the subnet administrator through " + device;
  umad_port_t port{};
  if (const int code = umad_get_port(device.c_str(), path.port, &port); code < 0)
    throw system_failure(what, -code, remedy);
  std::memcpy(port_gid_.data(), &port.gid_prefix, sizeof(port.gid_prefix));
  std::memcpy(&port_gid_[sizeof(port.gid_prefix)], &port.port_guid, sizeof(port.port_guid));
  partition_ = path.pkey_index < port.pkeys_size ? port.pkeys[path.pkey_index] : UINT16_MAX;
  administrator_pkey_index_ =
      default_pkey_index({port.pkeys, port.pkeys_size}).value_or(path.pkey_index);
  administrator_lid_ = static_cast<int>(port.sm_lid);
  administrator_level_ = static_cast<int>(port.sm_sl);
  umad_release_port(&port);

  port_ = umad_open_port(device.c_str(), path.port);
  if (port_ < 0) throw system_failure(what, -port_, remedy);
  agent_ = umad_register(port_, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, 0, nullptr);
  if (agent_ >= 0) return;
  umad_close_port(port_);
  throw system_failure(what, -agent_, remedy);
}

SubnetGroups::~SubnetGroups() {
  for (const auto& [group, lid] : lids_) {
    try {
      ask(UMAD_SA_METHOD_DELETE, group);
    } catch (const std::exception&) {
      continue;  // A failure to leave must not change the run's outcome.
    }
  }
  umad_close_port(port_);
}

std::uint16_t SubnetGroups::join(const Gid& group) {
  if (!lids_.contains(group)) lids_.emplace(group, ask(UMAD_METHOD_SET, group));
  return lids_.at(group);
}

std::uint16_t SubnetGroups::ask(std::uint8_t method, const Gid& group) {
  constexpr std::uint64_t naming = UMAD_SA_MCM_COMP_MASK_MGID | UMAD_SA_MCM_COMP_MASK_PORT_GID |
                                   UMAD_SA_MCM_COMP_MASK_JOIN_STATE;
  // The specification requires these fields in a join that creates the group.
  constexpr std::uint64_t creating = UMAD_SA_MCM_COMP_MASK_QKEY | UMAD_SA_MCM_COMP_MASK_PKEY |
                                     UMAD_SA_MCM_COMP_MASK_SL | UMAD_SA_MCM_COMP_MASK_FLOW_LABEL |
                                     UMAD_SA_MCM_COMP_MASK_TCLASS;
  const bool joins = method == UMAD_METHOD_SET;
  umad_sa_mcmember_record record{
      .qkey = htobe32(default_qkey),
      .tclass = path_.traffic_class,
      .pkey = htobe16(partition_),
      .sl_flow_hop = umad_sa_mcm_set_sl_flow_hop(path_.service_level, 0, 0),
      .scope_state = UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER};
  std::ranges::copy(group, record.mgid);
  std::ranges::copy(port_gid_, record.portgid);
  umad_sa_packet packet{.mad_hdr = {.base_version = UMAD_BASE_VERSION,
                                    .mgmt_class = UMAD_CLASS_SUBN_ADM,
                                    .class_version = UMAD_SA_CLASS_VERSION,
                                    .method = method,
                                    .tid = htobe64(std::random_device()()),
                                    .attr_id = htobe16(UMAD_SA_ATTR_MCMEMBER_REC)},
                        .comp_mask = htobe64(naming | (joins ? creating : 0))};
  std::memcpy(packet.data, &record, sizeof(record));

  std::vector<std::uint64_t> envelope(((umad_size() + sizeof(packet)) / sizeof(std::uint64_t)) + 1);
  std::memcpy(umad_get_mad(envelope.data()), &packet, sizeof(packet));
  constexpr int general_services_qp = 1;
  umad_set_addr(envelope.data(), administrator_lid_, general_services_qp, administrator_level_,
                static_cast<int>(UMAD_QKEY));
  umad_set_pkey(envelope.data(), administrator_pkey_index_);

  const char* what = joins ? "cannot join the multicast group" : "cannot leave the multicast group";
  int length = sizeof(packet);
  int result = umad_send(port_, agent_, envelope.data(), length, try_ms, retries);
  if (result >= 0) result = umad_recv(port_, envelope.data(), &length, try_ms * (retries + 2));
  if (result >= 0) result = -umad_status(envelope.data());
  if (result < 0) throw system_failure(what, -result, remedy);

  std::memcpy(&packet, umad_get_mad(envelope.data()), sizeof(packet));
  if (const unsigned status = be16toh(packet.mad_hdr.status); status != 0)
    throw Error(what, fmt::format("the subnet administrator refused with status {:#06x}", status),
                "check --MGID (-M), and that the group's other members have the same --sl, "
                "--tclass and --pkey_index");
  std::memcpy(&record, packet.data, sizeof(record));
  return be16toh(record.mlid);
}

}  // namespace perftest
