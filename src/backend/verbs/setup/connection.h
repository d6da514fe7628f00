#pragma once

#include <cstdint>
#include <optional>

#include "backend/verbs/devices/device.h"
#include "workload/qp_address.h"
#include "workload/stream_plan.h"

namespace perftest {

// Connecting QPs by hand, with the attributes that perftest uses.

inline constexpr std::uint8_t rnr_timer = 12;  // 0.64 ms
inline constexpr int reliable_sending =
    IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;

// What the peer may do to our memory: only what the test needs.
[[nodiscard]] unsigned remote_access(const StreamPlan& plan);
// The QP also lets credits be written, where there are any.
[[nodiscard]] unsigned qp_access(const StreamPlan& plan);

// Throws if no packet could pass between the two.
void check_reachable(const QpAddress& local, const QpAddress& remote);

[[nodiscard]] ibv_ah_attr address_vector(const Path& path, const QpAddress& remote);
[[nodiscard]] ibv_qp_attr receiving_attributes(const Path& path, const QpAddress& local,
                                               const QpAddress& remote);
[[nodiscard]] ibv_qp_attr sending_attributes(const Path& path, const QpAddress& local,
                                             const QpAddress& remote);

// To the state in the attributes. Throws.
void modify_qp(Device& device, ibv_qp* qp, ibv_qp_attr& attributes, int mask);
// With no access flags, it is a datagram QP.
void initialise_qp(Device& device, ibv_qp* qp, const Path& path, std::optional<unsigned> access);
void connect_qp(Device& device, ibv_qp* qp, const Path& path, const QpAddress& local,
                const QpAddress& remote);

[[noreturn]] void fail_to_reach(const Device& device, const ibv_ah_attr& vector, int code);

}  // namespace perftest
