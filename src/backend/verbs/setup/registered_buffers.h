#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "backend/verbs/setup/hints.h"
#include "backend/verbs/setup/qp_set.h"
#include "memory/gpu/choice.h"
#include "workload/stream_plan.h"

namespace perftest {

// The inputs for buffers that are prepared before connecting to the peer.
struct BufferSources {
  std::span<const std::byte> payload;
  const Gpu* gpu = nullptr;
};

// One worker's buffers, registered.
class RegisteredBuffers {
 public:
  RegisteredBuffers(Device& device, ibv_pd* pd, const StreamPlan& plan, BufferSources sources);

  // Returns a QpContext with only its memory fields filled in.
  [[nodiscard]] QpContext qp_context(std::uint32_t index) const;
  [[nodiscard]] std::uint32_t rkey(std::uint32_t index) const {
    // mlx5 gives the null region one key, which it reports as the lkey.
    if (null_mr_) return null_mr_->lkey;
    return part_of(index).mr->rkey;
  }
  [[nodiscard]] std::uint32_t credits_rkey() const { return credits_.mr->rkey; }
  [[nodiscard]] std::optional<Registration> gpu_registration() const { return gpu_registration_; }

 private:
  // One registered buffer. It holds its QPs' send buffers, followed by their receive buffers.
  struct Part {
    std::unique_ptr<Buffer> buffer;
    Handle<ibv_mr> mr;
  };

  [[nodiscard]] const Part& part_of(std::uint32_t index) const {
    return parts_.at(index / qps_per_part_);
  }

  [[nodiscard]] Part registered(Device& device, ibv_pd* pd, const StreamPlan& plan,
                                std::unique_ptr<Buffer> buffer, unsigned access);

  MemoryPlan memory_;
  std::uint32_t qps_per_part_;
  std::optional<HintedRegistrar> hinted_;
  std::vector<Part> parts_;
  Part credits_;  // This holds a `CounterBlock` for each QP, in host memory.
  Handle<ibv_mr> null_mr_;
  std::optional<Registration> gpu_registration_;
};

}  // namespace perftest
