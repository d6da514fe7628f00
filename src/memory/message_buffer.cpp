#include "memory/message_buffer.h"

#include <array>

namespace perftest {
namespace {

// At each place in a slot where a message starts.
void fill_payload(Buffer& buffer, std::uint64_t start, const StreamPlan& plan,
                  std::span<const std::byte> payload) {
  const std::uint32_t size = plan.workload.largest_size();
  const AddressPattern addresses = plan.addresses(plan.workload.sizes.size() - 1);
  for (std::uint64_t place = 0; place < addresses.places; ++place)
    buffer.fill(start + plan.memory.offset_bytes + (place * addresses.step), size, payload);
}

}  // namespace

std::unique_ptr<Buffer> message_buffer(const MemoryPlan& memory, std::uint64_t index,
                                       std::uint64_t parts, bool is_shareable) {
  const std::uint64_t bytes = memory.buffer_bytes / parts;
  if (memory.file)
    return file_buffer(*memory.file,
                       {.offset = memory.file_offset + (index * bytes), .bytes = bytes},
                       memory.file_offset + memory.buffer_bytes);
  return memory.huge_pages ? huge_page_buffer(bytes, parts) : host_buffer(bytes, is_shareable);
}

void fill_message_buffer(Buffer& buffer, std::uint64_t qps, const StreamPlan& plan,
                         std::span<const std::byte> payload) {
  const MemoryPlan& memory = plan.memory;

  // A ping-pong numbers its messages in the buffer, from zero, and frames bring their own noise.
  if (!plan.workload.test.is_ping_pong() && !plan.raw && !plan.workload.verifies &&
      !memory.stays_zeroed)
    buffer.fill_with_noise();
  else if (memory.file || memory.gpu)
    buffer.fill(0, buffer.memory().bytes, std::array<std::byte, 256>{});
  for (std::uint64_t qp = 0; qp < qps && memory.payload_path; ++qp) {
    fill_payload(buffer, qp * memory.send_buf_bytes, plan, payload);
    if (plan.workload.test.fetches())
      fill_payload(buffer, (qps * memory.send_buf_bytes) + (qp * memory.recv_buf_bytes), plan,
                   payload);
  }
}

}  // namespace perftest
