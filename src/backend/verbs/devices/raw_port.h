#pragma once

#include <infiniband/verbs.h>

#include <boost/core/noncopyable.hpp>
#include <cstdint>
#include <optional>

#include "host/interface.h"
#include "packet/signature.h"
#include "result/flow_directions.h"
#include "util/error.h"

namespace perftest {

// Counters that only a built-in device provides.
struct PortCounters {
  std::uint64_t unmatched = 0;
  std::uint64_t dropped_from_ring = 0;
  std::uint64_t unsent = 0;
  int send_error = 0;  // This is the errno behind a failed send completion.
};

// What the threads and streams of a test need of a built-in device together.
struct PortClaim {
  FrameSignature signature;
  bool receives = false;
  bool times_arrivals = false;
  bool reads_clock = false;  // It compares the arrival times with the present.
  std::uint64_t backlog_bytes = 0;
  std::uint32_t threads = 0;
};

// In the generic mode the kernel runs the XDP program, since the driver cannot.
enum class XdpMode : std::uint8_t { zero_copy, copy, generic };
inline constexpr auto xdp_mode_names = name_table<XdpMode>(
    {{XdpMode::zero_copy, "zero-copy"}, {XdpMode::copy, "copy"}, {XdpMode::generic, "generic"}});

struct ClaimOutcome {
  bool lacks_places = false;
  bool has_unused_timestamps = false;
  std::optional<XdpMode> xdp_mode;
};

// What one thread receives, for a device that stores frames until they are polled.
struct Backlog {
  std::uint32_t frame_bytes = 0;  // A longer frame is truncated.
  std::uint64_t total_bytes = 0;
  PortRange ports;
  PortRange test_ports;
  std::uint32_t port_at = 0;  // This counts from the IP header.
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

  // Each of the next three is called once, before the first frame is due, and throws an Error on
  // failure. The first is called only on the device that the others are opened from.
  virtual ClaimOutcome claim(const PortClaim& /*claim*/) { return {}; }
  // It returns how many frames can wait, unless the posted receives decide that.
  virtual std::optional<std::uint64_t> start_receiving(const Backlog& /*backlog*/) {
    return std::nullopt;
  }
  // In a search for the highest rate, a queue in this host should drop frames rather than slow us.
  virtual void start_sending(bool /*is_search*/) {}
  // Returns true while frames whose sends have completed are still queued for transmission.
  [[nodiscard]] virtual bool is_sending() const { return false; }
  // Unless this is `poll`, each receive's completion has the time in `imm_data`, in nanoseconds.
  [[nodiscard]] virtual ArrivalClock arrival_clock() const { return ArrivalClock::poll; }
  // A built-in device tells where the latest frame to this port arrived, and among how many queues.
  [[nodiscard]] virtual RxPlace place_of(std::uint32_t /*port*/) const { return {}; }
  [[nodiscard]] virtual std::uint32_t receive_queues() const { return 0; }
  [[nodiscard]] virtual std::optional<PortCounters> counters() { return std::nullopt; }
};

[[nodiscard]] Error lacks_raw_capability(const std::string& device);

}  // namespace perftest
