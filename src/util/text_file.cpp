#include "util/text_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "util/error.h"
#include "util/units.h"

namespace perftest {

std::string read_text_file(const std::string& path, std::uint64_t most_bytes) {
  const auto failure = [] { return Error(std::system_category().message(errno)); };
  const auto check_length = [&](std::uint64_t bytes) {
    if (bytes > most_bytes) throw Error("it is longer than " + show_bytes(most_bytes));
  };
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat state{};
  if (!file || fstat(file.get(), &state) != 0) throw failure();
  check_length(static_cast<std::uint64_t>(state.st_size));
  std::string text;
  text.reserve(static_cast<std::size_t>(state.st_size));
  std::array<char, 64 * kibibyte> piece{};
  for (ssize_t count = 0; (count = read(file.get(), piece.data(), piece.size())) != 0;) {
    if (count < 0) throw failure();
    check_length(text.size() + static_cast<std::size_t>(count));
    text.append(piece.data(), static_cast<std::size_t>(count));
  }
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    throw Error("it is UTF-16", {}, "save it as UTF-8");
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  return text;
}

}  // namespace perftest
