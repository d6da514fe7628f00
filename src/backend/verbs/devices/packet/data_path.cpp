#include "backend/verbs/devices/packet/data_path.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "packet/headers.h"
#include "util/mapping.h"

namespace perftest::packet {
namespace {

void complete(ibv_cq* queue, const CompletionQueue::Entry& entry) {
  auto& cq = *static_cast<CompletionQueue*>(queue);
  if (cq.entries.size() < static_cast<std::size_t>(cq.cqe))
    cq.entries.push_back(entry);
  else
    cq.overflowed = true;
}

// Returns the frame's true length, though it copies only what fits.
std::uint32_t copy_frame(const Captured& frame, Bytes room) {
  const auto put = [&](ConstBytes bytes) {
    const std::size_t count = std::min(bytes.size(), room.size());
    std::copy_n(bytes.begin(), count, room.begin());
    room = room.subspan(count);
  };
  if (!frame.vlan) {
    put(frame.bytes);
    return frame.length;
  }
  std::array<std::uint8_t, vlan_bytes> tag{};
  write16(tag, 0, frame.vlan_protocol);
  write16(tag, 2, *frame.vlan);
  put(frame.bytes.first(type_at));
  put(tag);
  put(frame.bytes.subspan(type_at));
  return frame.length + vlan_bytes;
}

template <class Item>
void drop_those_of(const QueuePair& qp, boost::circular_buffer<Item>& items) {
  items.erase(
      std::remove_if(items.begin(), items.end(), [&](const Item& item) { return item.qp == &qp; }),
      items.end());  // NOLINT(modernize-use-ranges): clang 14 cannot make a subrange
}

template <class Item>
Item take_first(boost::circular_buffer<Item>& items) {
  const Item item = items.front();
  items.pop_front();
  return item;
}

}  // namespace

DataPath::DataPath(std::unique_ptr<Link> to_interface)
    : ibv_context{.cmd_fd = -1, .async_fd = -1, .num_comp_vectors = 1},
      link(std::move(to_interface)) {
  ops.poll_cq = [](ibv_cq* cq, int most, ibv_wc* completions) {
    return static_cast<DataPath*>(cq->context)
        ->poll(*static_cast<CompletionQueue*>(cq), most, completions);
  };
  // The channel's descriptor is the socket, which is readable while a frame waits.
  ops.req_notify_cq = [](ibv_cq* /*cq*/, int solicited_only) {
    return solicited_only == 0 ? 0 : EOPNOTSUPP;
  };
  ops.post_send = [](ibv_qp* qp, ibv_send_wr* wr, ibv_send_wr** bad_wr) {
    return static_cast<DataPath*>(qp->context)->post_send(*static_cast<QueuePair*>(qp), wr, bad_wr);
  };
  ops.post_recv = [](ibv_qp* qp, ibv_recv_wr* wr, ibv_recv_wr** bad_wr) {
    return static_cast<DataPath*>(qp->context)
        ->post_receive(*static_cast<QueuePair*>(qp), wr, bad_wr);
  };
}

void DataPath::add(const QueuePair& qp) {
  outgoing_.set_capacity(send_capacity_ += qp.limits.max_send_wr);
}

void DataPath::forget(const QueuePair& qp) {
  if (qp.sends_open + qp.receives_open == qp.receives.size()) return;
  drop_those_of(qp, outgoing_);
  for (ibv_cq* cq : {qp.send_cq, qp.recv_cq})
    drop_those_of(qp, static_cast<CompletionQueue*>(cq)->entries);
}

bool DataPath::is_registered(const ibv_sge& sge) const {
  const ibv_mr* mr = sge.lkey < mrs.size() ? mrs[sge.lkey] : nullptr;
  return mr != nullptr && sge.addr >= address_of(mr->addr) &&
         sge.addr + sge.length <= address_of(mr->addr) + mr->length;
}

int DataPath::queue_send(QueuePair& qp, const ibv_send_wr& wr) {
  if (qp.state != IBV_QPS_RTS || wr.opcode != IBV_WR_SEND || wr.num_sge != 1) return EINVAL;
  if (qp.sends_open == qp.limits.max_send_wr) return ENOMEM;
  const ibv_sge& sge = *wr.sg_list;
  void* data = pointer_to(sge.addr);
  if ((wr.send_flags & IBV_SEND_INLINE) != 0) {
    if (sge.length > qp.limits.max_inline_data) return EINVAL;
    const std::size_t offset = qp.sends_posted % qp.limits.max_send_wr * qp.limits.max_inline_data;
    data = std::memcpy(qp.inline_data.data() + offset, data, sge.length);
  } else if (!is_registered(sge)) {
    return EINVAL;
  }
  ++qp.sends_posted;
  ++qp.sends_open;
  outgoing_.push_back({.qp = &qp,
                       .wr_id = wr.wr_id,
                       .frame = {.iov_base = data, .iov_len = sge.length},
                       .signalled = qp.signals_all || (wr.send_flags & IBV_SEND_SIGNALED) != 0});
  return 0;
}

// Unsignalled sends wait for a full batch, a signalled one or a poll, and so share a system call.
int DataPath::post_send(QueuePair& qp, ibv_send_wr* wr, ibv_send_wr** bad_wr) {
  bool is_awaited = qp.signals_all;
  for (; wr != nullptr; wr = wr->next) {
    if (const int code = queue_send(qp, *wr); code != 0) [[unlikely]] {
      *bad_wr = wr;
      return code;
    }
    is_awaited = is_awaited || (wr->send_flags & IBV_SEND_SIGNALED) != 0;
  }
  if (is_awaited || outgoing_.size() >= Link::batch) transmit();
  return 0;
}

int DataPath::post_receive(QueuePair& qp, ibv_recv_wr* wr, ibv_recv_wr** bad_wr) const {
  for (; wr != nullptr; wr = wr->next) {
    const bool is_valid =
        qp.state != IBV_QPS_RESET && wr->num_sge == 1 && is_registered(*wr->sg_list);
    if (!is_valid || qp.receives_open == qp.limits.max_recv_wr) [[unlikely]] {
      *bad_wr = wr;
      return is_valid ? ENOMEM : EINVAL;
    }
    ++qp.receives_open;
    qp.receives.push_back(
        {.wr_id = wr->wr_id,
         .room = {pointer_to<std::uint8_t>(wr->sg_list->addr), wr->sg_list->length}});
  }
  return 0;
}

int DataPath::poll(CompletionQueue& cq, int most, ibv_wc* completions) {
  if (!outgoing_.empty()) transmit();
  if (cq.takes_receives && cq.entries.empty() && link->has_frame())
    receive(static_cast<std::size_t>(most));
  if (cq.overflowed) [[unlikely]]
    return -EOVERFLOW;
  int count = 0;
  for (; count < most && !cq.entries.empty(); ++count) {
    const CompletionQueue::Entry entry = take_first(cq.entries);
    completions[count] = entry.completion;
    entry.qp->sends_open -= entry.sends;
    if (entry.sends == 0) --entry.qp->receives_open;
  }
  return count;
}

void DataPath::transmit() {
  while (!outgoing_.empty()) {
    std::array<iovec, Link::batch> frames;  // NOLINT(*-member-init): filled as far as it is used
    const std::size_t count = std::min(frames.size(), outgoing_.size());
    for (std::size_t index = 0; index < count; ++index) frames[index] = outgoing_[index].frame;

    const int outcome = link->send({frames.data(), count});
    for (int sent = 0; sent < outcome; ++sent) finish_send(IBV_WC_SUCCESS);
    if (outcome > 0) continue;
    if (outcome == -EAGAIN || outcome == -EINTR) return;
    // The kernel dropped it, which to the QP is a loss on the wire.
    const bool was_dropped = outcome == -ENOBUFS;
    if (was_dropped)
      ++counters.unsent;
    else
      counters.send_error = -outcome;
    finish_send(was_dropped ? IBV_WC_SUCCESS : IBV_WC_GENERAL_ERR);
  }
}

void DataPath::finish_send(ibv_wc_status status) {
  const Send send = take_first(outgoing_);
  QueuePair& qp = *send.qp;
  ++qp.sends_unsignalled;
  if (!send.signalled && status == IBV_WC_SUCCESS) return;
  complete(qp.send_cq, {.completion = {.wr_id = send.wr_id,
                                       .status = status,
                                       .opcode = IBV_WC_SEND,
                                       .qp_num = qp.qp_num},
                        .qp = &qp,
                        .sends = std::exchange(qp.sends_unsignalled, 0)});
}

void DataPath::receive(std::size_t most) {
  // A flood of other traffic must not keep the caller here.
  constexpr std::size_t most_passed_over = 256;
  for (std::size_t passed_over = 0;
       most != 0 && passed_over < most_passed_over && link->has_frame(); link->pop()) {
    const Captured frame = link->front();
    auto* qp = static_cast<QueuePair*>(rules.match(frame.bytes, frame.vlan));
    if (qp == nullptr || qp->state < IBV_QPS_RTR) {
      ++counters.unmatched;
      ++passed_over;
      continue;
    }
    // With no receive posted, the frame waits in the ring. An adapter would drop it.
    if (qp->receives.empty()) return;
    last_came_at = frame.came_at;
    const QueuePair::Receive posted = take_first(qp->receives);
    complete(qp->recv_cq,
             {.completion = {.wr_id = posted.wr_id,
                             .status = IBV_WC_SUCCESS,
                             .opcode = IBV_WC_RECV,
                             .byte_len = copy_frame(frame, posted.room),
                             .imm_data = static_cast<std::uint32_t>(frame.came_at.count()),
                             .qp_num = qp->qp_num},
              .qp = qp,
              .sends = 0});
    --most;
  }
}

}  // namespace perftest::packet
