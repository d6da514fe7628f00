#include "util/descriptor.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "util/error.h"

namespace perftest {

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

Descriptor Descriptor::checked(int number, const char* action) {
  const int code = errno;
  if (number < 0) throw system_failure(std::string("cannot ") + action, code);
  return Descriptor(number);
}

Pipe Pipe::open() {
  std::array ends{-1, -1};
  if (pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0)
    throw system_failure("cannot create a pipe", errno);
  return {.read_end = Descriptor(ends[0]), .write_end = Descriptor(ends[1])};
}

Wakeup::Wakeup()
    : event_(Descriptor::checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "create an eventfd")) {}

void Wakeup::notify() const { eventfd_write(event_.get(), 1); }

void Wakeup::clear() const {
  eventfd_t rings = 0;
  eventfd_read(event_.get(), &rings);
}

void reserve_standard_streams() {
  for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; ++stream)
    if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDONLY) < 0)
      throw system_failure("cannot open /dev/null", errno);
}

void raise_descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

std::uint64_t descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

bool await_any(std::span<pollfd> descriptors, Deadline deadline) {
  for (;;) {
    timespec limit{};
    if (deadline) {
      const Duration left = std::max(*deadline - steady_now(), Duration::zero());
      const auto whole = std::chrono::floor<std::chrono::seconds>(left);
      limit = {.tv_sec = whole.count(), .tv_nsec = (left - whole).count()};
    }
    const int ready =
        ppoll(descriptors.data(), descriptors.size(), deadline ? &limit : nullptr, nullptr);
    if (ready >= 0) return ready > 0;
    if (errno != EINTR) throw system_failure("cannot wait on a descriptor", errno);
  }
}

}  // namespace perftest
