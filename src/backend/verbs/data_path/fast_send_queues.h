#pragma once

#include <infiniband/verbs.h>

#include <boost/core/noncopyable.hpp>
#include <cstdint>
#include <type_traits>

#include "backend/verbs/data_path/failures.h"
#include "backend/verbs/data_path/verbs_send_queue.h"
#include "util/mapping.h"

namespace perftest {

// Send queues for messages that differ only in their addresses. All else is decided at compile time
// or when the queue is made.

enum class QpExVariant : std::uint8_t {
  plain,
  inline_data,
  datagram,
  inline_datagram,
  flexible,  // This variant decides per message, and also handles immediate data, XRC, DC and SRD.
};

// A send queue that posts with the ibv_wr_* calls.
template <Operation Op, QpExVariant Variant>
class QpExSendQueue {
 public:
  static constexpr bool may_be_busy = false;
  static constexpr Operation operation = Op;

  QpExSendQueue(const auto& owner, std::uint32_t qp, const MessageShape& shape)
      : context_(owner.qp_set().qps[qp]),
        rules_(owner.posting()),
        bytes_(shape.bytes),
        has_immediate_(shape.has_immediate) {}

  void set_id(std::uint64_t id) const { context_.qp_ex->wr_id = id; }
  // rxe reads the inline flag, even though the call that sets the data says the same.
  void set_signalled(bool is_signalled) const {
    context_.qp_ex->wr_flags =
        (is_signalled ? IBV_SEND_SIGNALED : 0) | (is_inline() ? IBV_SEND_INLINE : 0);
  }

  // A list lives on the stack, so the QP's address stays in a register across provider calls.
  struct List {
    const QpExSendQueue* queue;
    ibv_qp_ex* qp;

    [[gnu::always_inline]] bool post(const SendOp& op) const {  // NOLINT(modernize-use-nodiscard)
      queue->add(qp, op);
      return true;
    }
    [[gnu::always_inline]] void commit() const { check_posted(ibv_wr_complete(qp)); }
  };

  [[nodiscard, gnu::always_inline]] List start() const {
    ibv_qp_ex* const qp = context_.qp_ex;
    ibv_wr_start(qp);
    return {this, qp};
  }

 private:
  static constexpr bool is_flexible = Variant == QpExVariant::flexible;

  [[gnu::always_inline]] void add(ibv_qp_ex* qp, const SendOp& op) const {
    begin_work_request(qp, Op, is_flexible && has_immediate_, context_.rkey,
                       {.remote = op.remote, .operand = Op == Operation::fetch_add ? 1U : 0U});
    if (is_datagram()) ibv_wr_set_ud_addr(qp, context_.ah, context_.remote_qpn, context_.qkey);
    if (is_flexible && rules_.names_destination) context_.address(context_);
    if (is_inline())
      ibv_wr_set_inline_data(qp, pointer_to(op.local), bytes_);
    else
      ibv_wr_set_sge(qp, context_.send_lkey, op.local, bytes_);
  }

  [[nodiscard]] bool is_inline() const {
    return is_flexible
               ? bytes_ <= rules_.inline_bytes
               : Variant == QpExVariant::inline_data || Variant == QpExVariant::inline_datagram;
  }
  [[nodiscard]] bool is_datagram() const {
    return is_flexible
               ? rules_.is_datagram
               : Variant == QpExVariant::datagram || Variant == QpExVariant::inline_datagram;
  }

  QpContext context_;
  PostingRules rules_;
  std::uint32_t bytes_;
  bool has_immediate_;
};

// A send queue that builds one work request up front, and reuses it for every ibv_post_send.
template <bool HasRemoteAddress>
class PostSendQueue : boost::noncopyable {
 public:
  static constexpr bool may_be_busy = false;

  PostSendQueue(const auto& owner, std::uint32_t qp, const MessageShape& shape)
      : wr_(work_request_for(owner.qp_set().qps[qp], shape)),
        sge_{.length = shape.bytes, .lkey = owner.qp_set().qps[qp].send_lkey},
        qp_(owner.qp_set().qps[qp].qp),
        inline_flag_(shape.bytes <= owner.posting().inline_bytes ? IBV_SEND_INLINE : 0) {
    wr_.sg_list = &sge_;
  }

  void set_id(std::uint64_t id) { wr_.wr_id = id; }
  void set_signalled(bool is_signalled) {
    wr_.send_flags = is_signalled ? inline_flag_ | IBV_SEND_SIGNALED : inline_flag_;
  }
  PostSendQueue& start() { return *this; }
  static void commit() {}

  [[gnu::always_inline]] bool post(const SendOp& op) {
    // An atomic's remote address is in the same place as that of a write or a read.
    static_assert(offsetof(ibv_send_wr, wr.rdma.remote_addr) ==
                  offsetof(ibv_send_wr, wr.atomic.remote_addr));
    sge_.addr = op.local;
    if constexpr (HasRemoteAddress) wr_.wr.rdma.remote_addr = op.remote;
    if (const int code = ibv_post_send(qp_, &wr_, &bad_wr_); code != 0) [[unlikely]]
      fail_send(code, qp_, wr_.opcode);
    return true;
  }

 private:
  ibv_send_wr wr_;
  ibv_sge sge_;
  ibv_qp* qp_;
  ibv_send_wr* bad_wr_ = nullptr;
  unsigned inline_flag_;
};

template <Operation Op>
auto with_qp_ex_variant(const MessageShape& shape, const PostingRules& rules, const auto& use) {
  const auto use_variant = [&]<QpExVariant Variant>() {
    return use(std::type_identity<QpExSendQueue<Op, Variant>>());
  };
  const bool is_inline = shape.bytes <= rules.inline_bytes;
  if (shape.has_immediate || rules.names_destination)
    return use_variant.template operator()<QpExVariant::flexible>();
  if constexpr (Op == Operation::send)
    if (rules.is_datagram)
      return is_inline ? use_variant.template operator()<QpExVariant::inline_datagram>()
                       : use_variant.template operator()<QpExVariant::datagram>();
  if constexpr (!is_fetch(Op))
    if (is_inline) return use_variant.template operator()<QpExVariant::inline_data>();
  return use_variant.template operator()<QpExVariant::plain>();
}

// Calls `use` with the type of the fastest send queue that suits, or else with `General`.
template <class General>
auto with_fast_send_queue(const MessageShape& shape, const PostingRules& rules, const auto& use) {
  if (rules.num_sge > 1 || (rules.api == Posting::post_send && shape.longest_list > 1))
    return use(std::type_identity<General>());
  if (rules.api == Posting::post_send)
    return shape.operation == Operation::send ? use(std::type_identity<PostSendQueue<false>>())
                                              : use(std::type_identity<PostSendQueue<true>>());
  switch (shape.operation) {
    case Operation::write:
      return with_qp_ex_variant<Operation::write>(shape, rules, use);
    case Operation::read:
      return with_qp_ex_variant<Operation::read>(shape, rules, use);
    case Operation::fetch_add:
      return with_qp_ex_variant<Operation::fetch_add>(shape, rules, use);
    case Operation::compare_swap:
      return with_qp_ex_variant<Operation::compare_swap>(shape, rules, use);
    case Operation::send:
      break;
  }
  return with_qp_ex_variant<Operation::send>(shape, rules, use);
}

}  // namespace perftest
