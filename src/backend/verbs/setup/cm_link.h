#pragma once

#include <boost/core/noncopyable.hpp>
#include <cstdint>
#include <memory>
#include <thread>

#include "backend/verbs/devices/system/cm.h"
#include "control/channel.h"
#include "util/mapping.h"

namespace perftest {

// The control connection over rdma_cm, on one RC QP. A thread relays between the QP and a socket,
// one SEND per write, so the control protocols see an ordinary socket.
class CmLink : boost::noncopyable {
 public:
  // The ID must have a resolved route, or come from a connect request. This posts the receives.
  CmLink(std::unique_ptr<CmEvents> events, CmId id);
  ~CmLink();

  [[nodiscard]] rdma_cm_id* id() const { return id_.get(); }
  [[nodiscard]] const CmEvents& events() const { return *events_; }

  // Wraps a connected link in a channel that owns it. Its thread runs on the CPUs of `neighbour`.
  [[nodiscard]] static Channel open(std::unique_ptr<CmLink> link, pthread_t neighbour);

 private:
  template <class Object>
  using Owned = std::unique_ptr<Object, int (*)(Object*)>;

  [[nodiscard]] std::byte* place(std::uint64_t index) const;
  [[nodiscard]] bool post_receive(std::uint64_t index);
  void carry();
  [[nodiscard]] bool take_completions();
  [[nodiscard]] bool send_next();
  [[nodiscard]] bool is_connected() const;

  Mapping memory_;
  std::unique_ptr<CmEvents> events_;
  CmId id_;
  Owned<ibv_pd> pd_;
  Owned<ibv_mr> mr_;
  Owned<ibv_comp_channel> channel_;
  Owned<ibv_cq> completions_;
  Descriptor socket_;
  Wakeup closing_;
  bool is_sending_ = false;
  std::thread carrier_;
};

}  // namespace perftest
