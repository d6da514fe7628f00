#pragma once

#include <cstdint>
#include <vector>

#include "backend/verbs/devices/device.h"
#include "workload/stream_plan.h"

namespace perftest {

inline constexpr std::uint32_t default_qkey = 0x11111111;  // Upstream perftest uses this Q_Key.

// A connected QP with its slice of the buffer, as a loop sees it.
struct QpContext {
  ibv_qp* qp = nullptr;
  ibv_qp_ex* qp_ex = nullptr;
  ibv_ah* ah = nullptr;          // Only UD, DC and SRD use this.
  std::uint32_t remote_qpn = 0;  // On XRC, this is the remote SRQ number.
  std::uint32_t qkey = default_qkey;
  std::uint32_t lkey = 0;
  std::uint32_t send_lkey = 0;  // With --use-null-mr, this is the null MR's key.
  std::uint32_t rkey = 0;
  std::uint64_t send_buf = 0;  // Messages are sent from here, and reads land here.
  std::uint64_t recv_buf = 0;  // The peer's messages land here.
  std::uint64_t remote = 0;    // This is the address of the peer's receive buffer.
  std::uint64_t credits = 0;   // This is the address of its `CounterBlock`, if it has one.
  std::uint32_t credits_lkey = 0;
  std::uint32_t remote_credits_rkey = 0;
  std::uint64_t remote_credits = 0;
  std::uint32_t peer_depth = 0;
  // Sets the destination of the work request being built, for XRC, DC and SRD.
  void (*address)(const QpContext&) = nullptr;
  void* provider = nullptr;
  const Copier* copier = nullptr;  // This is set only for GPU memory.
};

// The capabilities that the device granted, which may be below the plan's defaults.
struct QpCaps {
  Posting posting = Posting::post_send;
  std::uint32_t inline_bytes = 0;
  std::uint32_t outstanding_reads = 0;
  bool has_static_rate = false;
};

// One worker's QPs and what they share. It owns none of it.
struct QpSet {
  std::vector<QpContext> qps;
  Device* device = nullptr;
  ibv_cq* send_cq = nullptr;
  ibv_cq* recv_cq = nullptr;
  ibv_srq* srq = nullptr;
  ibv_comp_channel* events = nullptr;
  QpCaps caps;
};

}  // namespace perftest
