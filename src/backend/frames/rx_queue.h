#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "backend/verbs/data_path/verbs_queue.h"
#include "engine/receive_pool.h"
#include "packet/rx_filter.h"
#include "result/flows.h"

namespace perftest {

struct Arrival {
  ConstBytes frame;    // This is valid until its receive is replaced.
  std::uint32_t size;  // This counts the FCS.
  ClassifiedFrame seen;
};

// Keeps a receive posted for each frame that may come. It sorts out the frames that are not the
// peer's, and checks the payload of those that carry a pattern.
class RxQueue {
 public:
  RxQueue(VerbsQueue& queue, const StreamPlan& plan);

  // For a round of --sizes.
  void expect_size(std::uint32_t bytes) { filter_.smallest_size = filter_.largest_size = bytes; }

  // A poll that finds fewer frames than this has emptied the queue.
  [[nodiscard]] std::uint32_t batch() const { return static_cast<std::uint32_t>(polled_.size()); }
  // The result is valid until the next call.
  [[nodiscard]] std::span<const RecvDone> poll() {
    RecvDone* next = polled_.data();
    queue_->poll_recv(batch(), [&](RecvDone done) { *next++ = done; });
    return {polled_.data(), next};
  }
  [[nodiscard]] bool poll_one(RecvDone& arrival) {
    return queue_->poll_recv(1, [&](RecvDone done) { arrival = done; }) != 0;
  }

  // It throws if the frame fails --verify.
  [[nodiscard]] Arrival open(const RecvDone& done);
  void replace(const RecvDone& done) { pool_.replace(done.id); }

  [[nodiscard]] Strays& strays() { return strays_; }
  [[nodiscard]] bool has_seen_patterns() const { return has_seen_patterns_; }

 private:
  void verify(Arrival& arrival);

  VerbsQueue* queue_;
  ReceivePool<VerbsQueue> pool_;
  RxFilter filter_;
  std::uint32_t room_bytes_;
  bool scatters_fcs_;
  bool needs_patterns_;
  bool has_seen_patterns_ = false;
  std::uint32_t without_pattern_ = 0;
  std::vector<RecvDone> polled_;
  Strays strays_;
};

}  // namespace perftest
