#pragma once

#include <poll.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>

namespace perftest {

using Duration = std::chrono::nanoseconds;
using Instant = std::chrono::steady_clock::time_point;
using Deadline = std::optional<Instant>;

[[nodiscard]] inline Instant steady_now() { return std::chrono::steady_clock::now(); }

[[nodiscard]] inline double in_seconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  // Takes the result of a system call, and throws "cannot <action>" if that failed.
  static Descriptor checked(int number, const char* action);

  [[nodiscard]] int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

// A pipe whose ends are both non-blocking.
struct Pipe {
  Descriptor read_end;
  Descriptor write_end;

  static Pipe open();
};

// A descriptor that one thread makes readable to wake another.
class Wakeup {
 public:
  Wakeup();
  void notify() const;
  void clear() const;
  [[nodiscard]] int descriptor() const { return event_.get(); }

 private:
  Descriptor event_;
};

// If stdin, stdout or stderr is closed, reserves its number so that no socket gets it. Writes to it
// still fail.
void reserve_standard_streams();

// Raises the soft limit on descriptors to the hard one. The usual 1,024 is for select(2), which we
// do not call.
void raise_descriptor_limit();
[[nodiscard]] std::uint64_t descriptor_limit();

// Sleeps until a descriptor is ready. False means that the deadline came first.
bool await_any(std::span<pollfd> descriptors, Deadline deadline);

}  // namespace perftest
