#include "engine/verify/numbered_messages.h"

#include <cstring>

#include "engine/staging.h"

namespace perftest {

SendOp NumberedMessages::op_of(std::uint32_t qp, std::uint64_t number) const {
  const std::uint64_t offset = addresses_.offset_of(number);
  const std::uint64_t before = number / words_.places;
  return {.local = buffers_[qp].send + offset,
          .remote = buffers_[qp].remote +
                    (is_atomic(shape_.operation) ? words_.offset_of(number) : offset),
          .bytes = shape_.bytes,
          .operand = shape_.operation == Operation::compare_swap ? before : 1,
          .swap = before + 1};
}

// No atomic returns all ones, and no pattern starts with a zero.
void NumberedMessages::blank_for_fetch(std::uint32_t qp, std::uint64_t address,
                                       std::uint64_t bytes) const {
  fill_bytes(buffers_[qp], address, bytes, is_atomic(shape_.operation) ? 0xff : 0);
}

void NumberedMessages::check_fetched(std::uint32_t qp, std::uint64_t number,
                                     const Pattern& pattern) const {
  const std::byte* const data = read_from(buffers_[qp], sent_from(qp, number), shape_.bytes);
  if (!is_atomic(shape_.operation)) {
    check_content(name_of(qp, number), pattern, data, shape_.bytes);
    return;
  }
  std::uint64_t returned = 0;
  std::memcpy(&returned, data, sizeof(returned));
  if (const std::uint64_t before = number / words_.places; returned != before)
    fail_check(name_of(qp, number), "the value returned", before, returned);
}

}  // namespace perftest
