#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "packet/framer.h"
#include "unit/support.h"

namespace perftest {

using Frame = std::vector<std::uint8_t>;

// Both ends' lines, but for the role.
inline std::string udp_line() {
  return " -B 02:00:00:00:00:01 -E 02:00:00:00:00:02 -j 192.0.2.1 -J 192.0.2.2 -k 1000 -K 2000 ";
}

inline RawPlan client_plan(const std::string& options) {
  return *stream_of("raw_ethernet_bw --client" + udp_line() + options).raw;
}

inline RawPlan server_plan(const std::string& options) {
  return *stream_of("raw_ethernet_bw --server" + udp_line() + "-B 02:00:00:00:00:02 " + options)
              .raw;
}

inline Frame frame_of(const RawPlan& plan, std::uint32_t flow = 0,
                      const std::optional<Tag>& tag = {}) {
  Framer framer(plan.headers, plan.size_bytes, plan.flow_schedule.flows);
  Frame frame(framer.bytes());
  framer.fill(frame);
  framer.write_headers(frame, flow, tag);
  return frame;
}

}  // namespace perftest
