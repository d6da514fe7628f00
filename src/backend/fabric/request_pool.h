#pragma once

#include <rdma/fabric.h>

#include <boost/core/noncopyable.hpp>
#include <cstddef>
#include <cstdint>
#include <new>
#include <span>

#include "engine/queue.h"
#include "util/mapping.h"
#include "workload/fabric.h"

namespace perftest {

// What must last from a post until its completion. It is in registered memory, and is followed by
// its header: the provider's prefix, and then any number that is sent in front of the message.
struct Request {
  fi_context2 context;  // The provider owns this until the completion.
  Request* next_free;
  std::uint64_t id;
  std::uint64_t operand;  // This is also a greeting's payload.
  std::uint64_t swap;
  // These are for a receive.
  RecvSlot slot;
  std::uint32_t qp;
  bool is_for_credit;

  [[nodiscard]] std::byte* header() { return reinterpret_cast<std::byte*>(this + 1); }
  [[nodiscard]] static Request& of(void* context) { return *static_cast<Request*>(context); }
};

// The parts of a header, in one direction.
struct HeaderLayout {
  std::uint32_t prefix_bytes = 0;
  bool has_number = false;

  [[nodiscard]] std::uint32_t bytes() const {
    return prefix_bytes + (has_number ? FabricPlan::number_bytes : 0);
  }
  [[nodiscard]] unsigned char* number_in(Request& request) const {
    return reinterpret_cast<unsigned char*>(request.header()) + prefix_bytes;
  }
};

class RequestPool : boost::noncopyable {
 public:
  [[nodiscard]] static std::size_t stride_for(std::size_t header_bytes) {
    return round_up(sizeof(Request) + header_bytes, 64);
  }

  RequestPool(std::span<std::byte> memory, std::size_t header_bytes) {
    const std::size_t stride = stride_for(header_bytes);
    for (std::size_t end = memory.size(); end >= stride; end -= stride)
      give_back(*new (&memory[end - stride]) Request{});
  }

  // The next post uses this one. It is null if all are in flight.
  [[nodiscard]] Request* next() const { return first_; }
  // `request` is `next()`, which the provider has accepted.
  void take(const Request& request) { first_ = request.next_free; }
  void give_back(Request& request) {
    request.next_free = first_;
    first_ = &request;
  }

 private:
  Request* first_ = nullptr;
};

}  // namespace perftest
