#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <optional>

#include "host/interface.h"
#include "util/error.h"

namespace perftest {

// What only a built-in device can tell.
struct PortCounters {
  std::uint64_t unmatched = 0;
  std::uint64_t dropped_from_ring = 0;
  std::uint64_t unsent = 0;
  int send_error = 0;  // the errno behind a failed completion
};

// For a device that keeps frames until they are polled for.
struct Backlog {
  std::uint32_t frame_bytes = 0;  // the rest of a longer one is cut off
  std::uint64_t total_bytes = 0;
};

// A device's calls for raw packet QPs. Failure is reported as in `Device`.
class RawPort {
 public:
  RawPort() = default;
  RawPort(const RawPort&) = delete;
  RawPort& operator=(const RawPort&) = delete;
  virtual ~RawPort() = default;

  [[nodiscard]] virtual std::optional<Interface> interface(std::uint8_t port) const = 0;
  [[nodiscard]] virtual bool scatters_fcs() const = 0;

  virtual ibv_flow* create_flow(ibv_qp* qp, ibv_flow_attr& rule) = 0;
  virtual void destroy_flow(ibv_flow* flow) noexcept = 0;
  virtual int attach(ibv_qp* qp, const ibv_gid& group) = 0;
  virtual void detach(ibv_qp* qp, const ibv_gid& group) noexcept = 0;
  virtual int limit_rate(ibv_qp* qp, ibv_qp_rate_limit_attr& limit) = 0;

  // Once, before the first frame is to be received. It throws an Error.
  virtual void start_receiving(Backlog /*backlog*/) {}
  // Whether frames that have completed are still on their way out.
  [[nodiscard]] virtual bool is_sending() const { return false; }
  [[nodiscard]] virtual std::optional<PortCounters> counters() { return std::nullopt; }
};

[[nodiscard]] Error lacks_raw_capability(const std::string& device);

}  // namespace perftest
