#pragma once

#include <cstdint>
#include <optional>

#include "backend/verbs/devices/device.h"
#include "workload/qp_address.h"
#include "workload/stream_plan.h"

namespace perftest {

// These functions connect QPs without rdma_cm, with the attributes that upstream perftest uses.

inline constexpr std::uint8_t rnr_timer = 12;  // 0.64 ms
inline constexpr int reliable_sending =
    IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;

// Returns the access flags for the peer, limited to what the test needs.
[[nodiscard]] unsigned remote_access(const StreamPlan& plan);
// Returns the QP's access flags, which also allow remote writes if the test uses credits.
[[nodiscard]] unsigned qp_access(const StreamPlan& plan);

// Throws if no packet could pass between the two addresses.
void check_reachable(const QpAddress& local, const QpAddress& remote);

[[nodiscard]] ibv_ah_attr address_vector(const Path& path, const QpAddress& remote);
[[nodiscard]] ibv_qp_attr receiving_attributes(const Path& path, const QpAddress& local,
                                               const QpAddress& remote);
[[nodiscard]] ibv_qp_attr sending_attributes(const Path& path, const QpAddress& local,
                                             const QpAddress& remote);

// Moves the QP to `attributes.qp_state`, or throws.
void modify_qp(Device& device, ibv_qp* qp, ibv_qp_attr& attributes, int mask);
// Moves the QP to INIT. `access` is absent for a datagram QP.
void initialise_qp(Device& device, ibv_qp* qp, const Path& path, std::optional<unsigned> access);
void connect_qp(Device& device, ibv_qp* qp, const Path& path, const QpAddress& local,
                const QpAddress& remote);

[[noreturn]] void fail_to_reach(const Device& device, const ibv_ah_attr& vector, int code);

}  // namespace perftest
