#pragma once

#include <cstdint>
#include <span>
#include <type_traits>
#include <vector>

#include "backend/verbs/setup/address_pattern.h"
#include "backend/verbs/setup/qp_set.h"
#include "loops/faults.h"
#include "loops/walking_poster.h"
#include "util/mapping.h"

// The two posting APIs, as policies of one shape. Each builds what it can once, and then touches
// only what changes. `post` sends one message for each doorbell, and `post_list` a whole list.
namespace perftest {

// The general form decides the rest for each message, which the rarer tests can afford.
template <Operation Op, bool Inline, bool Datagram, bool General = false>
class QpExPoster {
 public:
  static constexpr Operation operation = Op;
  static constexpr bool takes_immediate = General;

  QpExPoster(const QpContext& lane, const Message& message, const ListShape& list = {})
      : qp_(lane.qp_ex),
        lane_(lane),
        bytes_(message.bytes),
        signal_every_(list.signal_every),
        message_(message) {
    for (std::uint64_t offset = 0; places_.size() < list.length; offset = list.layout.after(offset))
      places_.push_back({.local = lane.send_buf + offset, .remote = lane.remote + offset});
    signal(true);
  }

  // Both hold until they are changed.
  void label(std::uint64_t wr_id) { qp_->wr_id = wr_id; }
  void signal(bool wanted) { qp_->wr_flags = flags(wanted); }

  void post(std::uint64_t offset) {
    ibv_qp_ex* const qp = qp_;
    ibv_wr_start(qp);
    add(qp, lane_.send_buf, lane_.remote, offset);
    check_posted(ibv_wr_complete(qp));
  }

  void post_list() {
    ibv_qp_ex* const qp = qp_;
    ibv_wr_start(qp);
    const Place* place = places_.data();
    do {
      qp->wr_flags = flags(false);
      for (const Place* const last = place + signal_every_ - 1; place != last; ++place)
        add(qp, place->local, place->remote, 0);
      qp->wr_flags = flags(true);
      add(qp, place->local, place->remote, 0);
    } while (++place != places_.data() + places_.size());
    check_posted(ibv_wr_complete(qp));
  }

 private:
  struct Place {
    std::uint64_t local;
    std::uint64_t remote;
  };

  // rxe reads the inline flag even though the setter says the same.
  [[nodiscard]] unsigned flags(bool signalled) const {
    return (signalled ? IBV_SEND_SIGNALED : 0) | (is_inline() ? IBV_SEND_INLINE : 0);
  }
  [[nodiscard]] bool is_inline() const { return General ? message_.is_inline : Inline; }
  [[nodiscard]] bool has_immediate() const { return General && message_.immediate; }

  // By reference, so that each address is loaded just before its call and never saved across one.
  [[gnu::always_inline]] void add(ibv_qp_ex* qp, const std::uint64_t& local,
                                  const std::uint64_t& remote, std::uint64_t offset) const {
    const std::uint32_t key = lane_.rkey;
    if constexpr (Op == Operation::send) has_immediate() ? ibv_wr_send_imm(qp, 0) : ibv_wr_send(qp);
    if constexpr (Op == Operation::write)
      has_immediate() ? ibv_wr_rdma_write_imm(qp, key, remote + offset, 0)
                      : ibv_wr_rdma_write(qp, key, remote + offset);
    if constexpr (Op == Operation::read) ibv_wr_rdma_read(qp, key, remote + offset);
    if constexpr (Op == Operation::fetch_add) ibv_wr_atomic_fetch_add(qp, key, remote + offset, 1);
    if constexpr (Op == Operation::compare_swap)
      ibv_wr_atomic_cmp_swp(qp, key, remote + offset, 0, 0);
    if (General ? message_.datagram : Datagram)
      ibv_wr_set_ud_addr(qp, lane_.ah, lane_.remote_qpn, lane_.qkey);
    if (General && message_.names_destination) lane_.address(lane_);
    if (is_inline())
      ibv_wr_set_inline_data(qp, pointer_to(local + offset), bytes_);
    else
      ibv_wr_set_sge(qp, lane_.send_lkey, local + offset, bytes_);
  }

  ibv_qp_ex* qp_;
  QpContext lane_;
  std::uint32_t bytes_;
  std::uint32_t signal_every_;
  std::vector<Place> places_;
  Message message_;
};

template <Operation Op>
class PostSendPoster {
 public:
  static constexpr Operation operation = Op;
  static constexpr bool takes_immediate = true;

  PostSendPoster(const QpContext& lane, const Message& message, const ListShape& list = {})
      : lane_(lane),
        quiet_flags_(message.is_inline ? IBV_SEND_INLINE : 0),
        later_(list.length - 1) {
    std::uint64_t offset = 0;
    for (std::uint32_t index = 0; index < list.length; ++index) {
      Entry& entry = index == 0 ? first_ : later_[index - 1];
      prepare(entry, message);
      set_remote(entry, offset);
      if ((index + 1) % list.signal_every == 0) entry.request.send_flags |= IBV_SEND_SIGNALED;
      if (index < later_.size()) entry.request.next = &later_[index].request;
      offset = list.layout.after(offset);
    }
  }
  // The requests point at their own pieces.
  PostSendPoster(const PostSendPoster&) = delete;
  PostSendPoster& operator=(const PostSendPoster&) = delete;
  ~PostSendPoster() = default;

  void label(std::uint64_t wr_id) {
    first_.request.wr_id = wr_id;
    for (Entry& entry : later_) entry.request.wr_id = wr_id;
  }
  void signal(bool wanted) {
    first_.request.send_flags = wanted ? quiet_flags_ | IBV_SEND_SIGNALED : quiet_flags_;
  }

  void post(std::uint64_t offset) {
    set_remote(first_, offset);
    post_list();
  }
  void post_list() {
    if (const int code = ibv_post_send(lane_.qp, &first_.request, &refused_); code != 0)
        [[unlikely]]
      fail_send(code, lane_.qp, first_.request.opcode);
  }

 private:
  struct Entry {
    ibv_send_wr request{};
    ibv_sge sge{};
  };

  static constexpr bool is_rdma = Op == Operation::write || Op == Operation::read;

  void prepare(Entry& entry, const Message& message) const {
    entry.sge = {.length = message.bytes, .lkey = lane_.send_lkey};
    ibv_send_wr& request = entry.request;
    request.sg_list = &entry.sge;
    request.num_sge = 1;
    request.opcode = opcode_of(Op, message.immediate);
    request.send_flags = quiet_flags_;
    if (lane_.qp->qp_type == IBV_QPT_XRC_SEND) request.qp_type.xrc.remote_srqn = lane_.remote_qpn;
    if constexpr (is_rdma)
      request.wr.rdma = {.rkey = lane_.rkey};
    else if constexpr (is_atomic(Op))
      request.wr.atomic = {.compare_add = Op == Operation::fetch_add ? 1 : 0, .rkey = lane_.rkey};
    else if (lane_.ah != nullptr)
      request.wr.ud = {.ah = lane_.ah, .remote_qpn = lane_.remote_qpn, .remote_qkey = lane_.qkey};
  }

  void set_remote(Entry& entry, std::uint64_t offset) const {
    entry.sge.addr = lane_.send_buf + offset;
    if constexpr (is_rdma) entry.request.wr.rdma.remote_addr = lane_.remote + offset;
    if constexpr (is_atomic(Op)) entry.request.wr.atomic.remote_addr = lane_.remote + offset;
  }

  Entry first_;
  QpContext lane_;
  unsigned quiet_flags_;
  ibv_send_wr* refused_ = nullptr;
  std::vector<Entry> later_;
};

// Calls `use` with the type of poster that suits the message.
template <Operation Op>
auto with_poster_of(const Message& message, const auto& use) {
  if (message.num_sge > 1 || message.walk.span > 0)
    return use(std::type_identity<WalkingPoster<Op>>{});
  if (message.posting == Posting::post_send) return use(std::type_identity<PostSendPoster<Op>>{});
  if (message.immediate || message.names_destination)
    return use(std::type_identity<QpExPoster<Op, false, false, true>>{});
  if constexpr (Op == Operation::send) {
    if (message.datagram)
      return message.is_inline ? use(std::type_identity<QpExPoster<Op, true, true>>{})
                               : use(std::type_identity<QpExPoster<Op, false, true>>{});
  }
  if constexpr (Op == Operation::send || Op == Operation::write) {
    if (message.is_inline) return use(std::type_identity<QpExPoster<Op, true, false>>{});
  }
  return use(std::type_identity<QpExPoster<Op, false, false>>{});
}

auto with_poster(const Message& message, const auto& use) {
  switch (message.operation) {
    case Operation::write:
      return with_poster_of<Operation::write>(message, use);
    case Operation::read:
      return with_poster_of<Operation::read>(message, use);
    case Operation::fetch_add:
      return with_poster_of<Operation::fetch_add>(message, use);
    case Operation::compare_swap:
      return with_poster_of<Operation::compare_swap>(message, use);
    case Operation::send:
      break;
  }
  return with_poster_of<Operation::send>(message, use);
}

}  // namespace perftest
