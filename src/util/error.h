#pragma once

#include <chrono>
#include <stdexcept>
#include <string>

namespace perftest {

// What failed, why, and what to do about it. The last two may be empty.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& what, const std::string& cause = {},
                 const std::string& fix = {});

  [[nodiscard]] std::string fix() const { return fix_.what(); }

  // Returns a copy marked as a failure that the network path may explain.
  [[nodiscard]] Error on_path(bool is = true) const {
    Error marked = *this;
    marked.is_on_path_ = is;
    return marked;
  }
  [[nodiscard]] bool is_on_path() const { return is_on_path_; }

  // Returns a copy marked as a missing feature, rather than a fault of the device.
  [[nodiscard]] Error as_unsupported(bool is = true) const {
    Error marked = *this;
    marked.is_unsupported_ = is;
    return marked;
  }
  [[nodiscard]] bool is_unsupported() const { return is_unsupported_; }

 private:
  std::runtime_error fix_;  // Unlike std::string, this type cannot throw when copied.
  bool is_on_path_ = false;
  bool is_unsupported_ = false;
};

// Builds the error for a run in which nothing has arrived for `waited`.
[[nodiscard]] Error no_progress(std::chrono::nanoseconds waited);

// An error whose cause is the system's text for an errno value.
[[nodiscard]] Error system_failure(const std::string& what, int code, const std::string& fix = {});

inline void refuse_if(bool condition, const char* what, const char* fix = "") {
  if (condition) throw Error(what, {}, fix);
}

}  // namespace perftest
