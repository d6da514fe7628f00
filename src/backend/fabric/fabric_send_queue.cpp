#include "backend/fabric/fabric_send_queue.h"

#include <rdma/fi_atomic.h>

#include <algorithm>
#include <boost/endian/conversion.hpp>

namespace perftest {

FabricSendQueue::FabricSendQueue(EndpointSet& set, InjectedIds& injected, std::uint32_t qp,
                                 const MessageShape& shape)
    : endpoint_(set.endpoints()[qp]),
      requests_(&set.sends()),
      injected_(&injected),
      set_(&set),
      shape_(shape),
      is_tagged_(set.plan().fabric->is_tagged),
      is_inline_(!is_fetch(shape.operation) && !set.plan().memory.gpu &&
                 shape.bytes <= set.plan().queues.inline_bytes &&
                 shape.bytes + set.header_bytes() <= set.info().tx_attr->inject_size),
      has_cq_data_(shape.has_immediate && !set.plan().fabric->sends_number_in_front),
      header_bytes_(shape.operation == Operation::send ? set.header_bytes() : 0),
      num_sge_(set.plan().queues.num_sge),
      inject_flag_(is_inline_ && !set.quirks().loses_inject_context ? FI_INJECT : 0),
      level_(set.info().tx_attr->op_flags),
      signalled_level_(set.plan().needs_acknowledgements() ? FI_TRANSMIT_COMPLETE : level_),
      parts_(num_sge_ + 1),
      descriptors_(num_sge_ + 1, endpoint_.descriptor) {
  signalled_call_ = call_for(true);
  unsignalled_call_ = call_for(false);
  set_signalled(true);
}

FabricSendQueue::Call FabricSendQueue::call_for(bool is_signalled) const {
  if (header_bytes_ > 0 || num_sge_ > 1 || shape_.longest_list > 1 || is_atomic(shape_.operation))
    return Call::message;
  const bool is_plain = !is_tagged_ && !has_cq_data_;
  const bool is_send = shape_.operation == Operation::send;
  if (is_inline_ && is_signalled && set_->plan().workload.test.is_latency())
    return is_plain && is_send ? Call::inject_and_tell : Call::other_inject;
  if (is_inline_ && !is_signalled) {
    if (!is_plain) return Call::other_inject;
    return is_send ? Call::inject : Call::inject_write;
  }
  if (is_inline_ || !is_plain || !is_signalled || signalled_level_ != level_) return Call::message;
  if (is_send) return Call::send;
  return shape_.operation == Operation::write ? Call::write : Call::read;
}

void FabricSendQueue::take_refusal(ssize_t code) {
  if (code != -FI_EAGAIN) throw fabric_failure("libfabric refused a request", code).on_path();
  set_->progress();
}

bool FabricSendQueue::post_otherwise(std::uint64_t local, std::uint64_t remote, std::uint32_t bytes,
                                     std::uint32_t immediate, std::uint64_t operand,
                                     std::uint64_t swap, bool has_more) {
  if (call_ == Call::send)
    return post_request([&](Request* request) {
      return fi_send(endpoint_.ep, pointer_to(local), bytes, endpoint_.descriptor, endpoint_.peer,
                     request);
    });
  if (call_ == Call::read)
    return post_request([&](Request* request) {
      return fi_read(endpoint_.ep, pointer_to(local), bytes, endpoint_.descriptor, endpoint_.peer,
                     remote, endpoint_.key, request);
    });
  const SendOp op{local, remote, bytes, immediate, operand, swap, has_more};
  if (call_ == Call::other_inject) {
    if (!is_taken(inject(op))) return false;
    if (is_signalled_) injected_->push(id_);
    return true;
  }
  Request* const posted = requests_->next();
  if (!post_request([&](Request* request) { return post_message(op, *request); })) return false;
  if (!is_signalled_) posted->id = unsignalled_id;
  return true;
}

ssize_t FabricSendQueue::inject(const SendOp& op) const {
  const auto& [ep, peer, descriptor, requests_descriptor, key] = endpoint_;
  const void* const local = pointer_to(op.local);
  if (shape_.operation == Operation::write)
    return has_cq_data_
               ? fi_inject_writedata(ep, local, op.bytes, op.immediate, peer, op.remote, key)
               : fi_inject_write(ep, local, op.bytes, peer, op.remote, key);
  if (!is_tagged_) return fi_injectdata(ep, local, op.bytes, op.immediate, peer);
  return has_cq_data_ ? fi_tinjectdata(ep, local, op.bytes, op.immediate, peer, message_tag)
                      : fi_tinject(ep, local, op.bytes, peer, message_tag);
}

// Returns how many entries there are. None of them is empty.
std::size_t FabricSendQueue::gather(const SendOp& op, Request& request) {
  std::size_t count = 0;
  if (header_bytes_ > 0) {
    if (header_bytes_ > set_->prefix_bytes())
      boost::endian::store_little_u32(
          reinterpret_cast<unsigned char*>(request.header()) + set_->prefix_bytes(), op.immediate);
    descriptors_.front() = endpoint_.requests_descriptor;
    parts_[count++] = {request.header(), header_bytes_};
  }
  const std::uint64_t parts = std::clamp(op.bytes, 1U, num_sge_);
  for (std::uint64_t index = 0, start = 0; index < parts; ++index) {
    const std::uint64_t end = index + 1 == parts ? op.bytes : (index + 1) * op.bytes / parts;
    parts_[count++] = {pointer_to(op.local + start), end - start};
    start = end;
  }
  return count;
}

ssize_t FabricSendQueue::post_message(const SendOp& op, Request& request) {
  const std::uint64_t flags = FI_COMPLETION | (is_signalled_ ? signalled_level_ : level_) |
                              (op.has_more ? FI_MORE : 0) | inject_flag_ |
                              (has_cq_data_ ? FI_REMOTE_CQ_DATA : 0);
  if (is_atomic(shape_.operation)) return post_atomic(op, request, flags);
  const std::size_t count = gather(op, request);
  if (shape_.operation != Operation::send) {
    const fi_rma_iov target{.addr = op.remote, .len = op.bytes, .key = endpoint_.key};
    const fi_msg_rma message{parts_.data(), descriptors_.data(), count, endpoint_.peer, &target, 1,
                             &request,      op.immediate};
    return shape_.operation == Operation::write ? fi_writemsg(endpoint_.ep, &message, flags)
                                                : fi_readmsg(endpoint_.ep, &message, flags);
  }
  if (is_tagged_) {
    const fi_msg_tagged message{parts_.data(),  descriptors_.data(), count,
                                endpoint_.peer, message_tag,         0,
                                &request,       op.immediate};
    return fi_tsendmsg(endpoint_.ep, &message, flags);
  }
  const fi_msg message{parts_.data(), descriptors_.data(), count, endpoint_.peer,
                       &request,      op.immediate};
  return fi_sendmsg(endpoint_.ep, &message, flags);
}

// The provider may read the operands at any time before the completion, so they are in the request.
ssize_t FabricSendQueue::post_atomic(const SendOp& op, Request& request, std::uint64_t flags) {
  const bool adds = shape_.operation == Operation::fetch_add;
  request.operand = op.operand;
  request.swap = op.swap;
  const fi_ioc source{adds ? &request.operand : &request.swap, 1};
  const fi_ioc compared{&request.operand, 1};
  fi_ioc result{pointer_to(op.local), 1};
  const fi_rma_ioc target{.addr = op.remote, .count = 1, .key = endpoint_.key};
  const fi_msg_atomic message{.msg_iov = &source,
                              .desc = &endpoint_.requests_descriptor,
                              .iov_count = 1,
                              .addr = endpoint_.peer,
                              .rma_iov = &target,
                              .rma_iov_count = 1,
                              .datatype = FI_UINT64,
                              .op = adds ? FI_SUM : FI_CSWAP,
                              .context = &request};
  if (adds)
    return fi_fetch_atomicmsg(endpoint_.ep, &message, &result, &endpoint_.descriptor, 1, flags);
  return fi_compare_atomicmsg(endpoint_.ep, &message, &compared, &endpoint_.requests_descriptor, 1,
                              &result, &endpoint_.descriptor, 1, flags);
}

}  // namespace perftest
