#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "memory/buffer.h"
#include "parameters/plan.h"
#include "resources/hints.h"
#include "resources/lanes.h"

namespace perftest {

// One worker's buffers, registered.
class Regions {
 public:
  Regions(Device& device, ibv_pd* domain, const Plan& plan, std::span<const std::byte> payload);

  // A lane with its memory, and nothing else.
  [[nodiscard]] Lane lane(std::uint32_t index) const;
  [[nodiscard]] std::uint32_t remote_key(std::uint32_t index) const {
    return part_of(index).region->rkey;
  }

 private:
  // Its slots come first, and then their landings.
  struct Part {
    std::unique_ptr<Buffer> buffer;
    Handle<ibv_mr> region;
  };

  [[nodiscard]] const Part& part_of(std::uint32_t lane) const {
    return parts_.at(lane / lanes_per_part_);
  }

  MemoryPlan memory_;
  std::uint32_t lanes_per_part_;
  std::optional<HintedRegistrar> hinted_;
  std::vector<Part> parts_;
  Handle<ibv_mr> null_region_;
};

}  // namespace perftest
