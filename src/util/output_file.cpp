#include "util/output_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <boost/core/noncopyable.hpp>
#include <cerrno>
#include <filesystem>
#include <random>

#include "util/descriptor.h"
#include "util/error.h"

namespace perftest {
namespace {

[[noreturn]] void fail_to_write(const std::string& name, int code) {
  throw system_failure("cannot write " + name, code);
}

// A temporary file beside the target, so that the rename is atomic. It is removed unless renamed.
class Draft : boost::noncopyable {
 public:
  Draft(const std::string& target, const std::string& name)
      : path_(std::filesystem::path(target).replace_filename(
            fmt::format(".perftest-{:08x}.tmp", std::random_device()()))),
        file_(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE)) {
    if (!file_) fail_to_write(name, errno);
  }
  ~Draft() { unlink(path_.c_str()); }

  [[nodiscard]] int descriptor() const { return file_.get(); }

  [[nodiscard]] bool become(const std::string& target) const {
    struct stat earlier{};
    if (stat(target.c_str(), &earlier) == 0) fchmod(file_.get(), earlier.st_mode & ACCESSPERMS);
    return fsync(file_.get()) == 0 && rename(path_.c_str(), target.c_str()) == 0;
  }

 private:
  std::string path_;
  Descriptor file_;
};

bool is_own_output(const struct stat& file) {
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    struct stat output{};
    if (fstat(stream, &output) == 0 && output.st_dev == file.st_dev && output.st_ino == file.st_ino)
      return true;
  }
  return false;
}

}  // namespace

OutputFile::OutputFile(std::string path) : path_(std::move(path)), target_(path_) {
  struct stat existing{};
  if (stat(path_.c_str(), &existing) == 0) {
    if (S_ISDIR(existing.st_mode)) fail_to_write(path_, EISDIR);
    if (access(path_.c_str(), W_OK) != 0) fail_to_write(path_, errno);
    in_place_ = !S_ISREG(existing.st_mode) || is_own_output(existing);
    if (in_place_) return;
    target_ = std::filesystem::canonical(path_);
  } else if (errno != ENOENT) {
    fail_to_write(path_, errno);
  }
  const Draft trial(target_, path_);
}

void OutputFile::replace(std::string_view content) const {
  if (in_place_) {
    const Descriptor file(open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
    if (!file) fail_to_write(path_, errno);
    write_all(file.get(), content, path_);
    return;
  }
  const Draft draft(target_, path_);
  write_all(draft.descriptor(), content, path_);
  if (!draft.become(target_)) fail_to_write(path_, errno);
}

void write_all(int descriptor, std::string_view content, const std::string& name) {
  while (!content.empty()) {
    const ssize_t written = write(descriptor, content.data(), content.size());
    if (written >= 0) {
      content.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN) {
      std::array room{pollfd{.fd = descriptor, .events = POLLOUT}};
      await_any(room, std::nullopt);
    } else if (errno != EINTR) {
      fail_to_write(name, errno);
    }
  }
}

}  // namespace perftest
