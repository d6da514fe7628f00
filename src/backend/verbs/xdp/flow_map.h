#pragma once

#include <cstdint>

#include "packet/headers.h"
#include "result/flow_directions.h"
#include "util/descriptor.h"
#include "util/mapping.h"

namespace perftest::packet {

// A BPF array with an entry for each of a test's ports, which the kernel's program and we both map.
class FlowMap {
 public:
  // Each member is one more than its number, so that 0 means none.
  struct Entry {
    std::uint32_t queue;
    std::uint32_t cpu;
    std::uint32_t link;  // The frames go to this link's sockets. Only XDP reads it.
    std::uint32_t padding;
  };

  // If it fails, `descriptor()` is negative and errno says why.
  explicit FlowMap(PortRange ports);

  [[nodiscard]] int descriptor() const { return map_.get(); }
  void steer(PortRange ports, std::uint32_t link) const;
  [[nodiscard]] RxPlace place_of(std::uint32_t port, bool has_true_queues) const;

 private:
  [[nodiscard]] Entry& entry(std::uint32_t port) const {
    return reinterpret_cast<Entry*>(entries_.data())[port - ports_.first];
  }

  PortRange ports_;
  Descriptor map_;
  Mapping entries_;
};

}  // namespace perftest::packet
