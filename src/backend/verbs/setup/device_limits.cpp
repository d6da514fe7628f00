#include "backend/verbs/setup/device_limits.h"

#include <algorithm>
#include <cstdint>

#include "backend/verbs/devices/quirks.h"
#include "host/machine.h"
#include "util/mapping.h"
#include "util/mtu.h"

namespace perftest {
namespace {

std::uint32_t stated_limit(std::int64_t value) {
  return value > 0 && value < Capabilities::unlimited ? static_cast<std::uint32_t>(value)
                                                      : Capabilities::unlimited;
}

// A device that states neither limit has no RC reads, like EFA and MANA's Ethernet function.
std::uint32_t read_limit(const ibv_device_attr& device) {
  if (device.max_qp_rd_atom <= 0 && device.max_qp_init_rd_atom <= 0) return 0;
  return std::min({stated_limit(device.max_qp_rd_atom), stated_limit(device.max_qp_init_rd_atom),
                   std::uint32_t{UINT8_MAX}});
}

// Some drivers report 0 on an interface too small for RoCE's headers. Assume the smallest MTU.
std::uint32_t stated_mtu_bytes(ibv_mtu mtu) {
  return mtu_bytes_of(std::clamp(mtu, IBV_MTU_256, IBV_MTU_4096));
}

}  // namespace

Capabilities capabilities_of(const ibv_device_attr& device, const ibv_port_attr& port) {
  const Quirks quirks = quirks_of(device);
  const std::uint32_t mtu = stated_mtu_bytes(port.active_mtu);
  const bool has_srq = device.max_srq > 0 || device.max_srq_wr > 0;
  return {.is_mlx5 = quirks.is_mlx5,
          .has_connections = quirks.has_connections,
          .ports = device.phys_port_cnt,
          .pkeys = port.pkey_tbl_len,
          .active_mtu_bytes = mtu,
          .default_mtu_bytes = std::min(mtu, quirks.largest_default_mtu),
          .max_message_bytes = stated_limit(port.max_msg_sz),
          .max_qps = stated_limit(device.max_qp),
          .max_queue_depth = std::max(stated_limit(device.max_qp_wr), quirks.known_queue_depth),
          .max_shared_queue_depth = has_srq ? stated_limit(device.max_srq_wr) : 0,
          .max_completions = stated_limit(device.max_cqe),
          .max_outstanding_reads = read_limit(device),
          .max_sge = stated_limit(device.max_sge),
          .max_sge_rd = stated_limit(device.max_sge_rd > 0 ? device.max_sge_rd : device.max_sge),
          .has_atomics = device.atomic_cap != IBV_ATOMIC_NONE,
          .prefers_qp_ex = quirks.prefers_qp_ex,
          .signals_every_send = quirks.signals_every_send,
          .counts_grh = quirks.counts_grh,
          .inline_defaults = quirks.inline_defaults,
          .page_bytes = static_cast<std::uint32_t>(page_bytes()),
          .cache_line_bytes = cache_line_bytes(),
          .memory_bytes = available_memory_bytes(),
          .has_cycle_counter = has_steady_cycle_counter()};
}

}  // namespace perftest
