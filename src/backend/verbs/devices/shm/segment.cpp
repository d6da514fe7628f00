#include "backend/verbs/devices/shm/segment.h"

#include <fcntl.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <random>
#include <system_error>

namespace perftest::shm {
namespace {

// The token starts with 0xfd, so that the GID reads as a private IPv6 address.
std::uint64_t random_token() {
  std::random_device source;
  std::array<std::uint8_t, sizeof(std::uint64_t)> bytes{};
  for (std::uint8_t& byte : bytes) byte = static_cast<std::uint8_t>(source());
  bytes[0] = 0xfd;
  return std::bit_cast<std::uint64_t>(bytes);
}

}  // namespace

void refuse(int code) { throw std::system_error(code, std::system_category()); }

std::uint32_t Numbers::take() {
  if (returned_.empty()) {
    if (*slots_used_ == max_objects) refuse(ENOMEM);
    return max_objects + (*slots_used_)++;
  }
  const std::uint32_t last = returned_.back();
  returned_.pop_back();
  return last + max_objects < limit_ ? last + max_objects : max_objects + slot_of(last);
}

Segment::Segment()
    : end_(round_up(sizeof(Directory), page_bytes())),
      file_(memory_file(segment_name, end_)),
      memory_(Mapping::shared(file_.get(), {.bytes = end_}, Mapping::Pages::on_demand)),
      keys_(directory().mr_slots_used, 1U << 31U),
      qp_numbers_(directory().qp_slots_used, (1U << 24U) - max_objects) {
  directory().layout = Directory::current_layout;
  directory().token = random_token();
  directory().lifeline = lifeline_.read_end.get();
  gid_ = std::bit_cast<ibv_gid>(
      NodeAddress{.token = directory().token, .process = getpid(), .segment = file_.get()});
}

Segment::Lease::Lease(Segment& segment, std::uint64_t bytes)
    : file_(segment.file_.get()),
      extent_{.offset = segment.end_, .bytes = round_up(bytes, page_bytes())} {
  if (ftruncate(file_, static_cast<off_t>(extent_.offset + extent_.bytes)) != 0) refuse(errno);
  segment.end_ += extent_.bytes;
}

Segment::Lease::~Lease() {
  fallocate(file_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(extent_.offset),
            static_cast<off_t>(extent_.bytes));
}

}  // namespace perftest::shm
