#pragma once

#include <algorithm>
#include <cstdint>

#include "ethernet/inspector.h"
#include "loops/faults.h"
#include "measure/flows.h"
#include "resources/lanes.h"

namespace perftest {

struct Arrival {
  ConstBytes frame;    // until its receive is replaced
  std::uint32_t size;  // with the FCS
  Inspection seen;
};

// Keeps a place posted for each frame that may come, and sorts out the strays.
class Inbox {
 public:
  Inbox(const Lanes& lanes, const Plan& plan);

  [[nodiscard]] ibv_cq* completions() const { return lanes_->received; }
  // A poll that finds fewer than this has emptied the queue.
  [[nodiscard]] std::uint32_t batch() const { return std::min(depth_, Queues::poll_batch); }

  [[nodiscard]] Arrival open(const ibv_wc& completion);
  void replace(const ibv_wc& completion) { post(completion.wr_id); }

  [[nodiscard]] Strays& strays() { return strays_; }

 private:
  [[nodiscard]] std::uint64_t address_for(std::uint64_t label) const;
  void post(std::uint64_t label);

  const Lanes* lanes_;
  const RawPlan* plan_;
  std::uint32_t depth_;
  std::uint64_t stride_;
  Strays strays_;
};

}  // namespace perftest
