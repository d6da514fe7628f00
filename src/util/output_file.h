#pragma once

#include <string>
#include <string_view>

namespace perftest {

// A file that is replaced whole or not at all. A pipe or a device is written in place.
class OutputFile {
 public:
  // Throws if the path cannot be written, and changes nothing there.
  explicit OutputFile(std::string path);

  void replace(std::string_view content) const;
  [[nodiscard]] bool is_in_place() const { return in_place_; }

 private:
  std::string path_;
  std::string target_;  // This is the path with symbolic links resolved.
  bool in_place_ = false;
};

// Writes all of it, or throws "cannot write <name>".
void write_all(int descriptor, std::string_view content, const std::string& name);

}  // namespace perftest
