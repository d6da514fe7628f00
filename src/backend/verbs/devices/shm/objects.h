#pragma once

#include <cerrno>
#include <cstdint>
#include <memory>
#include <vector>

#include "backend/verbs/devices/shm/copiers.h"
#include "backend/verbs/devices/shm/engine.h"
#include "backend/verbs/devices/shm/segment.h"

// soft0's verbs objects, except the QP. As under a thread domain, only one thread at a time may use
// a CQ and its QPs, or create and destroy objects.
namespace perftest::shm {

class QueuePair;

struct Context : ibv_context {
  Context();

  Segment segment;
  Copiers copiers;
  Engine engine;
  std::vector<QueuePair*> qps;  // The index is the QP number's slot.
};

struct Address : ibv_ah {
  Peer* peer = nullptr;
};

struct EventChannel : ibv_comp_channel {
  Pipe pipe = Pipe::open();
};

class CompletionQueue : public ibv_cq {
 public:
  CompletionQueue(Context& owner, std::uint32_t entries, EventChannel* events,
                  std::uint32_t cookie);

  [[nodiscard]] Extent extent() const { return lease_.extent(); }
  [[nodiscard]] const std::shared_ptr<CompletionRing>& ring() const { return ring_; }

  int poll(int most, ibv_wc* completions);

 private:
  Context* owner_;
  Segment::Lease lease_;
  std::shared_ptr<CompletionRing> ring_;
};

// A QP's own receive queue, or a shared one.
class ReceiveQueue : public ibv_srq {
 public:
  ReceiveQueue(Context& owner, ReceiveRing::Shape shape);

  [[nodiscard]] Extent extent() const { return lease_.extent(); }
  [[nodiscard]] const std::shared_ptr<ReceiveRing>& ring() const { return ring_; }

  int post(ibv_recv_wr* wr, ibv_recv_wr** bad_wr);
  // As on an adapter, a slot is free once its completion has been polled.
  void retire() { ++retired_; }
  void discard_posted();

 private:
  Segment::Lease lease_;
  std::shared_ptr<ReceiveRing> ring_;
  std::uint64_t posted_ = 0;
  std::uint64_t retired_ = 0;
};

}  // namespace perftest::shm
