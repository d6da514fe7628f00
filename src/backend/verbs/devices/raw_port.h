#pragma once

#include <infiniband/verbs.h>

#include <boost/core/noncopyable.hpp>
#include <cstdint>
#include <optional>

#include "host/interface.h"
#include "util/error.h"

namespace perftest {

// Counters that only a built-in device provides.
struct PortCounters {
  std::uint64_t unmatched = 0;
  std::uint64_t dropped_from_ring = 0;
  std::uint64_t unsent = 0;
  int send_error = 0;  // This is the errno behind a failed send completion.
};

// The buffer sizes for a device that stores frames until they are polled.
struct Backlog {
  std::uint32_t frame_bytes = 0;  // A longer frame is truncated.
  std::uint64_t total_bytes = 0;
};

// A device's calls for raw packet QPs. Failure is reported as in `Device`.
class RawPort : boost::noncopyable {
 public:
  virtual ~RawPort() = default;

  [[nodiscard]] virtual std::optional<Interface> interface(std::uint8_t port) const = 0;
  [[nodiscard]] virtual bool scatters_fcs() const = 0;

  virtual ibv_flow* create_flow(ibv_qp* qp, ibv_flow_attr& rule) = 0;
  virtual void destroy_flow(ibv_flow* flow) noexcept = 0;
  virtual int attach(ibv_qp* qp, const ibv_gid& group) = 0;
  virtual void detach(ibv_qp* qp, const ibv_gid& group) noexcept = 0;
  virtual int limit_rate(ibv_qp* qp, ibv_qp_rate_limit_attr& limit) = 0;

  // Call this once, before the first frame is due. It throws an Error on failure.
  virtual void start_receiving(Backlog /*backlog*/) {}
  // Returns true while frames whose sends have completed are still queued for transmission.
  [[nodiscard]] virtual bool is_sending() const { return false; }
  [[nodiscard]] virtual std::optional<PortCounters> counters() { return std::nullopt; }
};

[[nodiscard]] Error lacks_raw_capability(const std::string& device);

}  // namespace perftest
