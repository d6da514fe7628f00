#pragma once

#include <cstdint>
#include <vector>

#include "backend/verbs/devices/device.h"
#include "workload/stream_plan.h"

namespace perftest {

inline constexpr std::uint32_t default_qkey = 0x11111111;  // perftest's Q_Key

// A connected QP with its slice of the buffer, as a loop sees it.
struct QpContext {
  ibv_qp* qp = nullptr;
  ibv_qp_ex* qp_ex = nullptr;
  ibv_ah* ah = nullptr;          // UD, DC and SRD
  std::uint32_t remote_qpn = 0;  // or XRC's SRQ
  std::uint32_t qkey = default_qkey;
  std::uint32_t lkey = 0;
  std::uint32_t send_lkey = 0;  // the null region's, with --use-null-mr
  std::uint32_t rkey = 0;
  std::uint64_t send_buf = 0;  // what is sent, and where a read lands
  std::uint64_t recv_buf = 0;  // where the peer's messages land
  std::uint64_t remote = 0;    // the peer's receive buffer
  std::uint64_t credits = 0;   // This is the address of its `CounterBlock`, if it has one.
  std::uint32_t credits_lkey = 0;
  std::uint32_t remote_credits_rkey = 0;
  std::uint64_t remote_credits = 0;
  std::uint32_t peer_depth = 0;
  // Tells the request that is being built where it goes, for XRC, DC and SRD.
  void (*address)(const QpContext&) = nullptr;
  void* provider = nullptr;
  const Copier* copier = nullptr;  // on a GPU
};

// What the device gave, where that may be less than the plan's default.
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
