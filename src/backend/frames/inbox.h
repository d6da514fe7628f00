#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "backend/verbs/setup/qp_set.h"
#include "loops/faults.h"
#include "packet/rx_filter.h"
#include "result/flows.h"

namespace perftest {

struct Arrival {
  ConstBytes frame;    // until its receive is replaced
  std::uint32_t size;  // with the FCS
  ClassifiedFrame seen;
};

// Keeps a place posted for each frame that may come, and sorts out the strays.
class Inbox {
 public:
  Inbox(const QpSet& lanes, const Plan& plan);

  [[nodiscard]] ibv_cq* completions() const { return lanes_->recv_cq; }
  // A poll that finds fewer than this has emptied the queue.
  [[nodiscard]] std::uint32_t batch() const { return batch_; }

  [[nodiscard]] Arrival open(const ibv_wc& completion);
  void replace(const ibv_wc& completion) { enlist(completion.wr_id); }

  [[nodiscard]] Strays& strays() { return strays_; }

 private:
  struct List {
    std::vector<ibv_recv_wr> requests;
    std::vector<ibv_sge> sges;
    std::size_t listed = 0;
  };

  [[nodiscard]] std::uint64_t address_for(std::uint64_t label) const;
  // A QP's list is posted when it is full.
  void enlist(std::uint64_t label);

  const QpSet* lanes_;
  const RawPlan* plan_;
  std::uint32_t depth_;
  std::uint64_t stride_;
  std::uint32_t batch_;
  std::vector<List> lists_;
  Strays strays_;
};

}  // namespace perftest
