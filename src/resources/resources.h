#pragma once

#include <memory>
#include <span>
#include <vector>

#include "memory/buffer.h"
#include "parameters/plan.h"
#include "resources/lanes.h"
#include "resources/port.h"

namespace perftest {

// One worker's buffer and verbs objects.
class Resources {
 public:
  Resources(Device& device, const Port& port, const Plan& plan);

  [[nodiscard]] std::span<const Endpoint> endpoints() const { return endpoints_; }
  // Lane i is joined to the peer's endpoint i.
  void connect(std::span<const Endpoint> remote, const Path& path);

  [[nodiscard]] const Lanes& lanes() const { return lanes_; }

 private:
  template <class Object>
  Handle<Object> own(Object* object, const char* name) const;
  void register_buffer(const Plan& plan);
  void create_queues(const Plan& plan);
  [[nodiscard]] Handle<ibv_qp> create_qp(const Plan& plan);

  // Each comes after what it needs, and so goes before it.
  Device* device_;
  std::unique_ptr<Buffer> buffer_;
  Handle<ibv_pd> domain_;
  Handle<ibv_mr> region_;
  Handle<ibv_comp_channel> events_;
  Handle<ibv_cq> sent_;
  Handle<ibv_cq> received_;
  Handle<ibv_srq> shared_receives_;
  Handle<ibv_ah> destination_;
  std::vector<Handle<ibv_qp>> qps_;

  std::vector<Endpoint> endpoints_;
  Lanes lanes_;
};

}  // namespace perftest
