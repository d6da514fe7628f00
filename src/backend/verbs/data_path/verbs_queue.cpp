#include "backend/verbs/data_path/verbs_queue.h"

#include <poll.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <limits>
#include <utility>

#include "util/mapping.h"

namespace perftest {
namespace {

void arm(ibv_cq* cq) {
  if (const int code = ibv_req_notify_cq(cq, 0); code != 0)
    throw system_failure("cannot ask for completion events", code);
}

}  // namespace

VerbsQueue::VerbsQueue(const QpSet& qp_set, const StreamPlan& plan)
    : sends_{.cq = qp_set.send_cq},
      receives_{.cq = qp_set.recv_cq},
      qp_set_(&qp_set),
      qps_(qp_set.qps.data()),
      srq_(qp_set.srq),
      grh_bytes_(plan.workload.transport == Transport::ud ? grh_bytes : 0),
      posting_{.api = qp_set.caps.posting,
               .inline_bytes = plan.memory.gpu ? 0 : qp_set.caps.inline_bytes,
               .num_sge = plan.queues.num_sge,
               .is_datagram = plan.workload.transport == Transport::ud,
               .names_destination = plan.workload.names_destination()},
      recv_wrs_(plan.queues.receive_list),
      recv_sges_(plan.queues.receive_list),
      length_(plan),
      // qedr posts immediate data on iWARP without asking whether the adapter carries it.
      checks_immediate_(plan.workload.immediate && plan.path.connects_through_cm) {
  for (CompletionQueue* queue : {&sends_, &receives_}) {
    queue->wcs.resize(std::max(plan.queues.completions_per_poll, Queues::poll_batch));
    if (queue->cq == nullptr) continue;
    queue->poll = queue->cq->context->ops.poll_cq;
    if (qp_set.events != nullptr) arm(queue->cq);
  }
  if (plan.workload.timestamps && plan.role.leads) {
    timestamps_ = qp_set.device->timestamps();
    CompletionQueue& answers = plan.workload.test.fetches() ? sends_ : receives_;
    timestamped_cq_ = std::exchange(answers.cq, &timestamp_proxy_);
    answers.poll = [](ibv_cq* proxy, int /*most*/, ibv_wc* wc) {
      const auto& self = *static_cast<VerbsQueue*>(proxy->cq_context);
      return self.timestamps_->poll(self.timestamped_cq_, *wc);
    };
  }
  buffers_.resize(qp_set.qps.size());
  // As in upstream perftest, a datagram's own bytes start on a cache line.
  const std::uint64_t headroom = round_up(grh_bytes_, plan.memory.cache_line_bytes);
  std::ranges::transform(qp_set.qps, buffers_.begin(), [&](const QpContext& qp) {
    return QpBuffers{.send = qp.send_buf,
                     .recv = qp.recv_buf + headroom,
                     .copier = qp.copier,
                     .counters = pointer_to<CounterBlock>(qp.credits)};
  });
}

// The peer's addresses are not known until the QPs have been connected.
void VerbsQueue::begin_round(const MessageShape& shape) {
  for (std::size_t qp = 0; qp < buffers_.size(); ++qp) buffers_[qp].remote = qps_[qp].remote;
  expected_bytes_ = shape.bytes;
  known_byte_len_ = std::numeric_limits<std::uint32_t>::max();
}

void VerbsQueue::learn_length(const ibv_wc& wc) {
  if (checks_immediate_ && (wc.wc_flags & IBV_WC_WITH_IMM) == 0) fail_without_immediate();
  known_byte_len_ = wc.byte_len;
  known_bytes_ = length_.of(wc, expected_bytes_);
}

void VerbsQueue::post_recv_list(std::uint32_t qp, std::span<const RecvSlot> slots) {
  for (std::size_t index = 0; index < slots.size(); ++index) {
    recv_sges_[index] = sge_for(qps_[qp], slots[index]);
    recv_wrs_[index] = {.wr_id = slots[index].id, .sg_list = &recv_sges_[index], .num_sge = 1};
    if (index > 0) recv_wrs_[index - 1].next = &recv_wrs_[index];
  }
  submit(qps_[qp], recv_wrs_.front());
}

void VerbsQueue::write_counter(std::uint32_t qp, std::uint64_t id, const std::uint32_t* from,
                               std::uint32_t counter) const {
  const QpContext& context = qps_[qp];
  ibv_sge sge{.addr = address_of(from), .length = sizeof(*from), .lkey = context.credits_lkey};
  ibv_send_wr wr{.wr_id = id,
                 .sg_list = &sge,
                 .num_sge = 1,
                 .opcode = IBV_WR_RDMA_WRITE,
                 .send_flags = IBV_SEND_SIGNALED};
  wr.wr.rdma = {.remote_addr = context.remote_credits + (counter * sizeof(*from)),
                .rkey = context.remote_credits_rkey};
  ibv_send_wr* bad_wr = nullptr;
  check_posted(ibv_post_send(context.qp, &wr, &bad_wr));
}

// Each CQ is armed before it is polled, so nothing that arrives after the poll is slept through.
void VerbsQueue::sleep(int descriptor, Duration longest) {
  std::array watched{pollfd{.fd = qp_set_->events->fd, .events = POLLIN},
                     pollfd{.fd = descriptor, .events = POLLIN}};
  await_any(watched, steady_now() + longest);
  if (watched[0].revents == 0) return;
  ibv_cq* cq = qp_set_->device->take_event(qp_set_->events);
  if (cq == nullptr) throw system_failure("cannot read a completion event", errno);
  arm(cq);
}

// AF_PACKET keeps the errno that lies behind a failed send.
void VerbsQueue::fail(const ibv_wc& wc, bool is_send) const {
  Device& device = *qp_set_->device;
  if (RawPort* port = is_send ? device.raw() : nullptr)
    if (const auto counters = port->counters())
      throw system_failure("cannot send on " + device.identity().name, counters->send_error);
  fail_completion(wc);
}

}  // namespace perftest
