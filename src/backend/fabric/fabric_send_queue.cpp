#include "backend/fabric/fabric_send_queue.h"

#include <rdma/fi_atomic.h>

#include <algorithm>
#include <boost/endian/conversion.hpp>

namespace perftest {
namespace {

bool is_inline(const EndpointSet& set, const MessageShape& shape) {
  return !is_fetch(shape.operation) && !set.plan().memory.gpu &&
         shape.bytes <= set.plan().queues.inline_bytes &&
         shape.bytes + set.send_header().bytes() <= set.info().tx_attr->inject_size;
}

bool has_cq_data(const EndpointSet& set, const MessageShape& shape) {
  return shape.has_immediate && !set.plan().fabric->sends_number_in_front;
}

std::uint32_t header_bytes_of(const EndpointSet& set, const MessageShape& shape) {
  return shape.operation == Operation::send ? set.send_header().bytes() : 0;
}

bool is_one_piece(const EndpointSet& set, const MessageShape& shape) {
  return header_bytes_of(set, shape) == 0 && set.plan().queues.num_sge == 1 &&
         shape.longest_list == 1 && !is_atomic(shape.operation);
}

bool is_plain(const EndpointSet& set, const MessageShape& shape) {
  return is_one_piece(set, shape) && !needs_short_calls(set.plan(), set.quirks()) &&
         !set.plan().fabric->is_tagged && !has_cq_data(set, shape);
}

std::uint64_t flags_for(const EndpointSet& set, const MessageShape& shape, bool is_signalled) {
  const bool is_acknowledged = is_signalled && set.plan().needs_acknowledgements();
  return FI_COMPLETION | (is_acknowledged ? FI_TRANSMIT_COMPLETE : set.info().tx_attr->op_flags) |
         (is_inline(set, shape) && !set.quirks().loses_inject_context ? FI_INJECT : 0) |
         (has_cq_data(set, shape) ? FI_REMOTE_CQ_DATA : 0);
}

}  // namespace

FabricSendQueue::FabricSendQueue(EndpointSet& set, SendCredits& credits, std::uint32_t qp,
                                 const MessageShape& shape)
    : endpoint_(set.endpoints()[qp]),
      set_(&set),
      requests_(&set.sends()),
      shape_(shape),
      signalled_call_(call_for(true)),
      unsignalled_call_(call_for(false)),
      credits_(&credits),
      room_(&credits.room(qp)),
      uses_short_calls_(needs_short_calls(set.plan(), set.quirks())),
      is_tagged_(set.plan().fabric->is_tagged),
      has_cq_data_(has_cq_data(set, shape)),
      header_bytes_(header_bytes_of(set, shape)),
      num_sge_(set.plan().queues.num_sge),
      unsignalled_flags_(flags_for(set, shape, false)),
      signalled_flags_(flags_for(set, shape, true)),
      parts_(num_sge_ + 1, iovec{nullptr, shape.bytes}),
      descriptors_(num_sge_ + 1, endpoint_.descriptor),
      descriptor_array_(endpoint_.descriptor != nullptr || endpoint_.requests_descriptor != nullptr
                            ? descriptors_.data()
                            : nullptr),
      target_{.len = shape.bytes, .key = endpoint_.key},
      rma_{parts_.data(), descriptor_array_, 1, endpoint_.peer, &target_, 1},
      message_{parts_.data(), descriptor_array_, 1, endpoint_.peer} {
  set_signalled(true);
}

bool FabricSendQueue::is_plain_inject(const EndpointSet& set, const MessageShape& shape) {
  return shape.operation == Operation::send && is_plain(set, shape) && is_inline(set, shape);
}

FabricSendQueue::Call FabricSendQueue::call_for(bool is_signalled) const {
  if (!is_one_piece(*set_, shape_)) return Call::any;
  const bool is_send = shape_.operation == Operation::send;
  if (is_inline(*set_, shape_) && (!is_signalled || set_->plan().workload.test.is_latency())) {
    if (is_signalled || !is_plain(*set_, shape_)) return Call::any_inject;
    return is_send ? Call::inject : Call::inject_write;
  }
  if (!is_signalled || !is_plain(*set_, shape_)) return Call::any;
  if (is_send) return Call::send;
  return shape_.operation == Operation::write ? Call::write : Call::read;
}

bool FabricSendQueue::post_otherwise(std::uint64_t local, std::uint64_t remote, std::uint32_t bytes,
                                     std::uint32_t immediate, std::uint64_t operand,
                                     std::uint64_t swap, bool has_more) {
  const SendOp op{local, remote, bytes, immediate, operand, swap, has_more};
  // The provider may hold a list back until its end, so it is not broken to wait for credits.
  if ((!is_in_list_ && !has_room()) || !post_by_call(op)) return false;
  is_in_list_ = has_more;
  --*room_;
  return true;
}

[[gnu::always_inline]] inline bool FabricSendQueue::post_by_call(const SendOp& op) {
  if (call_ == Call::send || call_ == Call::read) {
    parts_.front() = {pointer_to(op.local), op.bytes};
    target_.addr = op.remote;
    return post_request([&](Request* request) {
      rma_.context = message_.context = request;
      return call_ == Call::send ? fi_sendmsg(endpoint_.ep, &message_, signalled_flags_)
                                 : fi_readmsg(endpoint_.ep, &rma_, signalled_flags_);
    });
  }
  Request* const posted = requests_->next();
  if (call_ == Call::any_inject) {
    if (!is_signalled_) return is_taken(inject(op));
    // libfabric gives no completion, and a latency test needs none: the answer shows the arrival.
    if (!post_request([&](Request* /*request*/) { return inject(op); })) return false;
    set_->send_cq().add({posted});
    return true;
  }
  const std::uint64_t flags =
      (is_signalled_ ? signalled_flags_ : unsignalled_flags_) | (op.has_more ? FI_MORE : 0);
  if (!post_request([&](Request* request) { return post_message(op, *request, flags); }))
    return false;
  if (!is_signalled_) posted->id = unsignalled_id;
  return true;
}

ssize_t FabricSendQueue::post_short(const SendOp& op, Request& request) const {
  const auto& [ep, peer, descriptor, requests_descriptor, key] = endpoint_;
  const void* const local = pointer_to(op.local);
  if (shape_.operation == Operation::write)
    return fi_writedata(ep, local, op.bytes, descriptor, op.immediate, peer, op.remote, key,
                        &request);
  if (is_tagged_)
    return has_cq_data_ ? fi_tsenddata(ep, local, op.bytes, descriptor, op.immediate, peer,
                                       message_tag, &request)
                        : fi_tsend(ep, local, op.bytes, descriptor, peer, message_tag, &request);
  return has_cq_data_ ? fi_senddata(ep, local, op.bytes, descriptor, op.immediate, peer, &request)
                      : fi_send(ep, local, op.bytes, descriptor, peer, &request);
}

ssize_t FabricSendQueue::inject(const SendOp& op) const {
  const auto& [ep, peer, descriptor, requests_descriptor, key] = endpoint_;
  const void* const local = pointer_to(op.local);
  if (shape_.operation == Operation::write)
    return has_cq_data_
               ? fi_inject_writedata(ep, local, op.bytes, op.immediate, peer, op.remote, key)
               : fi_inject_write(ep, local, op.bytes, peer, op.remote, key);
  if (!is_tagged_)
    return has_cq_data_ ? fi_injectdata(ep, local, op.bytes, op.immediate, peer)
                        : fi_inject(ep, local, op.bytes, peer);
  return has_cq_data_ ? fi_tinjectdata(ep, local, op.bytes, op.immediate, peer, message_tag)
                      : fi_tinject(ep, local, op.bytes, peer, message_tag);
}

// Returns how many entries there are. None of them is empty.
std::size_t FabricSendQueue::gather(const SendOp& op, Request& request) {
  std::size_t count = 0;
  if (header_bytes_ > 0) {
    if (const HeaderLayout header = set_->send_header(); header.has_number)
      boost::endian::store_little_u32(header.number_in(request), op.immediate);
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

ssize_t FabricSendQueue::post_message(const SendOp& op, Request& request, std::uint64_t flags) {
  if (uses_short_calls_) return post_short(op, request);
  if (is_atomic(shape_.operation)) return post_atomic(op, request, flags);
  const std::size_t count = gather(op, request);
  if (shape_.operation != Operation::send) {
    const fi_rma_iov target{.addr = op.remote, .len = op.bytes, .key = endpoint_.key};
    const fi_msg_rma message{parts_.data(), descriptor_array_, count, endpoint_.peer, &target, 1,
                             &request,      op.immediate};
    return shape_.operation == Operation::write ? fi_writemsg(endpoint_.ep, &message, flags)
                                                : fi_readmsg(endpoint_.ep, &message, flags);
  }
  if (is_tagged_) {
    const fi_msg_tagged message{parts_.data(),  descriptor_array_, count,
                                endpoint_.peer, message_tag,       0,
                                &request,       op.immediate};
    return fi_tsendmsg(endpoint_.ep, &message, flags);
  }
  const fi_msg message{parts_.data(),  descriptor_array_, count,
                       endpoint_.peer, &request,          op.immediate};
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
