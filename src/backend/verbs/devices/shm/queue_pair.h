#pragma once

#include <boost/core/noncopyable.hpp>
#include <cstdint>
#include <memory>
#include <span>

#include "backend/verbs/devices/shm/objects.h"
#include "backend/verbs/devices/shm/send_queue.h"

namespace perftest::shm {

// A soft0 QP: its state machine, and posting through ibv_post_send or the ibv_wr_* calls.
class QueuePair : public ibv_qp_ex, boost::noncopyable {
 public:
  QueuePair(Context& owner, const ibv_qp_init_attr_ex& attributes);
  ~QueuePair();

  static QueuePair& of(ibv_qp_ex* qp) { return *static_cast<QueuePair*>(qp); }
  static QueuePair& of(ibv_qp* qp) { return of(reinterpret_cast<ibv_qp_ex*>(qp)); }

  [[nodiscard]] bool has_qp_ex() const { return qp_ex_opcodes_ != 0; }
  void modify(const ibv_qp_attr& attributes, unsigned mask);

  int post_send(ibv_send_wr* wr, ibv_send_wr** bad_wr);
  int post_receive(ibv_recv_wr* wr, ibv_recv_wr** bad_wr);

  void retire(const Completion& completion) {
    if (completion.retires != 0)
      sends_.retire(completion.retires);
    else
      receives_->retire();
  }

 private:
  [[nodiscard]] Route publish(const ibv_qp_init_attr_ex& attributes);
  void store(const ibv_qp_attr& attributes, unsigned mask);
  void flush_if_broken();

  // The functions below build work requests. An error is kept in `problem_`, and later steps then
  // write to `scrap_`.
  void offer_qp_ex();
  WorkRequest& open(std::uint64_t id, ibv_wr_opcode opcode, unsigned flags, std::uint64_t allowed);
  WorkRequest& build(ibv_wr_opcode opcode, std::uint32_t key = 0, std::uint64_t address = 0);
  void attach(std::span<const ibv_sge> sges, bool is_inline);
  void address(ibv_ah* handle, std::uint32_t qp_number, std::uint32_t qkey);
  void check_addressed();
  void describe(const ibv_send_wr& wr);

  Context* owner_;
  std::uint64_t opcodes_;
  std::uint64_t qp_ex_opcodes_;
  bool signals_all_;
  std::unique_ptr<ReceiveQueue> own_receives_;
  ReceiveQueue* receives_;
  Route self_;
  SendQueue sends_;
  Peer* peer_ = nullptr;

  WorkRequest scrap_;
  WorkRequest* current_ = &scrap_;
  int problem_ = 0;
};

}  // namespace perftest::shm
