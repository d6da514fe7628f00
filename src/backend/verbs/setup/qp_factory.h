#pragma once

#include "backend/verbs/setup/transports/qp_kind.h"

namespace perftest {

// Creates a worker's QPs with identical settings. Verbs cannot query the posting API or the inline
// size, so the first QP may lower a default in `QpSet::caps`, but never a value the user gave.
class QpFactory {
 public:
  QpFactory(QpKind& kind, const StreamPlan& plan, ibv_pd* pd, QpSet& qp_set)
      : kind_(&kind), plan_(&plan), pd_(pd), qp_set_(&qp_set) {}

  [[nodiscard]] Handle<ibv_qp> create(QpEnd end);

 private:
  // Tries to create a QP, and lowers `asked.inline_bytes` to what the device granted.
  [[nodiscard]] Handle<ibv_qp> attempt(QpEnd end, QpCaps& asked) const;
  [[noreturn]] void fail_to_create(int code) const;
  [[nodiscard]] Handle<ibv_qp> create_first(QpEnd end);

  QpKind* kind_;
  const StreamPlan* plan_;
  ibv_pd* pd_;
  QpSet* qp_set_;
  std::size_t made_ = 0;
};

}  // namespace perftest
