#include "backend/fabric/fabric_queue.h"

#include <poll.h>

#include <algorithm>
#include <boost/endian/conversion.hpp>

#include "util/descriptor.h"

namespace perftest {
namespace {

bool may_be_overrun(const StreamPlan& plan) {
  return !plan.workload.reliable() && !plan.workload.test.is_latency();
}

}  // namespace

FabricQueue::FabricQueue(EndpointSet& set)
    : set_(&set),
      endpoints_(set.endpoints().data()),
      credits_(set),
      receiving_(receiving_for(set)),
      is_write_(set.plan().workload.test.verb == Verb::write),
      unposted_(std::size_t{set.plan().queues.receive_depth} * set.buffers().size()),
      arrivals_(std::max(set.plan().queues.completions_per_poll, Queues::poll_batch)) {
  // Its memory is now resident, so the loops fault no page.
  unposted_.clear();
  if (!set.plan().queues.events) return;
  if (fi_control(&set.send_cq().cq().fid, FI_GETWAIT, &wait_descriptors_.front()) != 0 ||
      fi_control(&set.recv_cq().cq().fid, FI_GETWAIT, &wait_descriptors_.back()) != 0)
    throw Error("--events (-e) cannot run", "the provider's completion queues lack FI_WAIT_FD")
        .as_unsupported();
}

FabricQueue::Receiving FabricQueue::receiving_for(const EndpointSet& set) {
  const fi_info& info = set.info();
  if (set.plan().workload.test.verb == Verb::write)
    return ((info.mode | info.rx_attr->mode) & FI_RX_CQ_DATA) != 0 ? Receiving::general
                                                                   : Receiving::unposted;
  const bool is_plain = !set.plan().fabric->is_tagged && set.recv_header().bytes() == 0 &&
                        !may_be_overrun(set.plan()) && !set.plan().fabric->has_credits;
  return is_plain ? Receiving::plain : Receiving::general;
}

void FabricQueue::after_empty_send_poll() {
  if (set_->plan().fabric->has_credits && set_->recv_cq().holds_any()) credits_.collect();
  if (!set_->quirks().completes_on_recv_cq || set_->plan().workload.is_two_sided()) {
    after_empty_poll(set_->recv_cq());
    return;
  }
  for (const fi_cq_data_entry& entry : set_->recv_cq().take(Queues::poll_batch))
    set_->send_cq().add({entry.op_context});
}

void FabricQueue::post_recv_list(std::uint32_t qp, std::span<const RecvSlot> slots) {
  for (const RecvSlot& slot : slots) {
    if (receiving_ == Receiving::unposted) {
      unposted_.push_back(slot.id);
      continue;
    }
    Request& request = *set_->receives().next();
    set_->receives().take(request);
    request.qp = qp;
    request.slot = slot;
    if (const ssize_t code = try_recv(request, &slot != &slots.back()); code != 0)
      repeat_recv(code, qp, request);
  }
}

ssize_t FabricQueue::try_recv(Request& request, bool has_more) {
  const Endpoint& endpoint = endpoints_[request.qp];
  const std::array parts{iovec{request.header(), set_->recv_header().bytes()},
                         iovec{pointer_to(request.slot.address), request.slot.bytes}};
  std::array descriptors{endpoint.requests_descriptor, endpoint.descriptor};
  const std::size_t first = set_->recv_header().bytes() > 0 ? 0 : 1;
  const std::size_t count = parts.size() - first;
  const std::uint64_t flags = FI_COMPLETION | (has_more ? FI_MORE : 0);
  if (set_->plan().fabric->is_tagged) {
    const fi_msg_tagged message{&parts.at(first),
                                &descriptors.at(first),
                                count,
                                FI_ADDR_UNSPEC,
                                message_tag,
                                0,
                                &request,
                                0};
    return fi_trecvmsg(endpoint.ep, &message, flags);
  }
  const fi_msg message{
      &parts.at(first), &descriptors.at(first), count, FI_ADDR_UNSPEC, &request, 0};
  return fi_recvmsg(endpoint.ep, &message, flags);
}

// The queue has room for every receive, so the provider is busy only for a moment.
void FabricQueue::repeat_recv(ssize_t code, std::uint32_t qp, Request& request) {
  request.qp = qp;
  for (int tries = 0; code == -FI_EAGAIN && tries < 1'000'000; ++tries) {
    set_->progress();
    code = try_recv(request, false);
  }
  if (code != 0) throw fabric_failure("libfabric refused a receive", code).on_path();
}

std::span<const RecvDone> FabricQueue::poll_in_general(std::uint32_t most) {
  const bool is_unposted = receiving_ == Receiving::unposted;
  const bool has_credits = set_->plan().fabric->has_credits;
  // The receives that the last poll took have been replaced by now.
  if (has_credits) credits_.give_owed();
  const std::size_t room = is_unposted ? std::min<std::size_t>(most, unposted_.size()) : most;
  if (room == 0) {
    progress();
    return {};
  }
  // udp takes one datagram from its socket for each read, so a side that also sends would lose
  // most.
  if (may_be_overrun(set_->plan())) set_->recv_cq().gather(room);
  const std::span<const fi_cq_data_entry> entries = set_->recv_cq().take(room);
  if (entries.empty()) after_empty_poll(set_->send_cq());
  std::size_t count = 0;
  for (const fi_cq_data_entry& entry : entries) {
    // The length of a write is not defined at its target.
    RecvDone done{.bytes = message_bytes_, .immediate = static_cast<std::uint32_t>(entry.data)};
    if (is_unposted) {
      done.id = unposted_.back();
      unposted_.pop_back();
      arrivals_[count++] = done;
      continue;
    }
    if (entry.op_context == nullptr)
      throw Error("a write consumed no receive", "its provider had said FI_RX_CQ_DATA");
    Request& request = Request::of(entry.op_context);
    if (has_credits && credits_.take(request)) continue;
    if (has_credits) credits_.count_arrival(request.qp);
    // A packet that is no longer than its header is the provider's own.
    if (!is_write_ && entry.len <= set_->recv_header().bytes()) {
      repeat_recv(try_recv(request, false), request.qp, request);
      continue;
    }
    done.id = request.slot.id;
    if (!is_write_)
      done.bytes = static_cast<std::uint32_t>(entry.len) - set_->recv_header().bytes();
    if (const HeaderLayout header = set_->recv_header(); header.has_number)
      done.immediate = boost::endian::load_little_u32(header.number_in(request));
    set_->receives().give_back(request);
    arrivals_[count++] = done;
  }
  return std::span(arrivals_).first(count);
}

bool FabricQueue::Pings::look_further(ssize_t code) {
  if (code != -FI_EAGAIN && code != 0) fail_cq_read(*cq_, code);
  EndpointSet& set = *queue_->set_;
  if (!set.recv_cq().holds_any()) {
    queue_->after_empty_poll(set.send_cq());
    return false;
  }
  arrival_ = set.recv_cq().take(1).front();
  return true;
}

// fi_trywait says whether it is safe to block, and arms the descriptors.
void FabricQueue::sleep(int descriptor, Duration longest) {
  if (set_->send_cq().holds_any() || set_->recv_cq().holds_any()) return;
  std::array queues{&set_->send_cq().cq().fid, &set_->recv_cq().cq().fid};
  const int code = fi_trywait(&set_->fabric(), queues.data(), queues.size());
  if (code == -FI_EAGAIN) return;
  check_fabric_call(code, "wait for a completion");
  std::array watched{pollfd{.fd = wait_descriptors_.front(), .events = POLLIN},
                     pollfd{.fd = wait_descriptors_.back(), .events = POLLIN},
                     pollfd{.fd = descriptor, .events = POLLIN}};
  await_any(watched, steady_now() + longest);
}

}  // namespace perftest
