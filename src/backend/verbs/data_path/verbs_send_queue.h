#pragma once

#include <endian.h>
#include <infiniband/verbs.h>

#include <cstdint>
#include <vector>

#include "backend/verbs/setup/qp_set.h"
#include "engine/queue.h"

namespace perftest {

// How work requests are built for one set of QPs.
struct PostingRules {
  Posting api = Posting::post_send;
  std::uint32_t inline_bytes = 0;
  std::uint32_t num_sge = 1;
  bool is_datagram = false;
  bool names_destination = false;  // XRC, DC and SRD name the destination in each work request.
};

// Builds an ibv_post_send work request with the fields that the QP and the operation fix.
[[nodiscard]] ibv_send_wr work_request_for(const QpContext& qp, const MessageShape& shape);

// Makes the first ibv_wr_* call of a message. With a constant operation, it leaves no branch.
[[gnu::always_inline]] inline void begin_work_request(ibv_qp_ex* qp, Operation operation,
                                                      bool has_immediate, const std::uint32_t& rkey,
                                                      const SendOp& op) {
  const std::uint32_t immediate = htobe32(op.immediate);
  switch (operation) {
    case Operation::send:
      has_immediate ? ibv_wr_send_imm(qp, immediate) : ibv_wr_send(qp);
      break;
    case Operation::write:
      has_immediate ? ibv_wr_rdma_write_imm(qp, rkey, op.remote, immediate)
                    : ibv_wr_rdma_write(qp, rkey, op.remote);
      break;
    case Operation::read:
      ibv_wr_rdma_read(qp, rkey, op.remote);
      break;
    case Operation::fetch_add:
      ibv_wr_atomic_fetch_add(qp, rkey, op.remote, op.operand);
      break;
    case Operation::compare_swap:
      ibv_wr_atomic_cmp_swp(qp, rkey, op.remote, op.operand, op.swap);
      break;
  }
}

// The general send queue. It posts any message through either API, and branches per message.
class VerbsSendQueue {
 public:
  static constexpr bool may_be_busy = false;

  VerbsSendQueue(const QpContext& qp, const MessageShape& shape, const PostingRules& rules);

  void set_id(std::uint64_t id) { id_ = id; }
  void set_signalled(bool is_signalled) { is_signalled_ = is_signalled; }
  VerbsSendQueue& start();
  bool post(const SendOp& op);
  void commit();
  // Posts the last list again, unchanged. Returns false if no list was kept.
  [[nodiscard]] bool repost();

 private:
  [[nodiscard]] std::span<ibv_sge> split(const SendOp& op);
  void build(const SendOp& op, std::span<const ibv_sge> sges, unsigned flags);
  void set_data(std::span<const ibv_sge> sges, bool is_inline);
  void post_list();

  const QpContext* qp_;
  MessageShape shape_;
  PostingRules rules_;
  std::vector<ibv_send_wr> wrs_;
  std::vector<ibv_sge> sges_;
  std::vector<ibv_data_buf> inline_parts_;
  std::size_t listed_ = 0;
  std::uint64_t id_ = 0;
  bool is_signalled_ = true;
};

}  // namespace perftest
