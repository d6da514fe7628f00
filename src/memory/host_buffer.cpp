#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <random>
#include <span>
#include <string>
#include <utility>

#include "host/machine.h"
#include "memory/buffer.h"
#include "util/error.h"
#include "util/text.h"
#include "util/units.h"

namespace perftest {
namespace {

class HostBuffer final : public Buffer {
 public:
  // The peer may map `file`.
  explicit HostBuffer(Mapping mapping, Descriptor file = {})
      : file_(std::move(file)), mapping_(std::move(mapping)) {}

  [[nodiscard]] Memory memory() const override {
    return {.data = mapping_.data(), .bytes = mapping_.size(), .descriptor = file_.get()};
  }

  void fill_with_noise() override {
    std::mt19937_64 noise(std::random_device{}());
    const std::span words(reinterpret_cast<std::uint64_t*>(mapping_.data()),
                          mapping_.size() / sizeof(std::uint64_t));
    for (std::uint64_t& word : words) word = noise();
  }

  void fill(std::size_t offset, std::size_t bytes, std::span<const std::byte> pattern) override {
    for (std::size_t done = 0; done < bytes; done += pattern.size())
      std::copy_n(pattern.begin(), std::min(pattern.size(), bytes - done),
                  mapping_.data() + offset + done);
  }

 private:
  Descriptor file_;
  Mapping mapping_;
};

}  // namespace

std::unique_ptr<Buffer> host_buffer(std::size_t bytes, bool is_shareable) {
  if (!is_shareable) return std::make_unique<HostBuffer>(Mapping::anonymous(bytes));
  Descriptor file = memory_file("perftest-ng-buffer", bytes);
  Mapping mapping = Mapping::shared(file.get(), {.bytes = bytes});
  return std::make_unique<HostBuffer>(std::move(mapping), std::move(file));
}

std::unique_ptr<Buffer> huge_page_buffer(std::size_t bytes, std::size_t alike) {
  const auto page = huge_page_bytes();
  if (!page) throw Error("--use_hugepages cannot run", "this kernel has no huge pages");
  try {
    return std::make_unique<HostBuffer>(Mapping::huge(round_up(bytes, *page)));
  } catch (const Error& problem) {
    const std::uint64_t pages = round_up(bytes, *page) / *page * alike;
    throw Error(
        fmt::format("--use_hugepages needs {} of {}", counted(pages, "free huge page"),
                    show_bytes(*page)),
        problem.what(),
        fmt::format("raise the sysctl vm.nr_hugepages by {} for each end that runs here", pages));
  }
}

std::unique_ptr<Buffer> file_buffer(const std::string& path, Extent extent,
                                    std::uint64_t needed_end) {
  const std::string what = "cannot use " + printable(path) + " for --mmap";
  const Descriptor file(open(path.c_str(), O_RDWR | O_CLOEXEC));
  struct stat state{};
  if (!file || fstat(file.get(), &state) != 0) throw system_failure(what, errno);
  if (extent.offset % page_bytes() != 0)
    throw Error(what,
                fmt::format("--mmap-offset is not a multiple of the page, {} bytes", page_bytes()));
  // Touching a page past the end of the file would raise SIGBUS.
  if (S_ISREG(state.st_mode) && std::cmp_less(state.st_size, needed_end))
    throw Error(what,
                fmt::format("it has {} bytes, and this test needs {}", state.st_size, needed_end),
                "lengthen it, or lower --size or --qp");
  try {
    Mapping mapping = Mapping::shared(file.get(), extent);
    // A device has no length to check. A BAR gives EINVAL here, as does a kernel before 5.14.
    constexpr int populate_for_writing = 23;  // MADV_POPULATE_WRITE
    if (madvise(mapping.data(), mapping.size(), populate_for_writing) != 0 && errno == EFAULT)
      throw Error(fmt::format("there is no memory behind some of its first {} bytes", needed_end));
    return std::make_unique<HostBuffer>(std::move(mapping));
  } catch (const Error& problem) {
    throw Error(what, problem.what());
  }
}

}  // namespace perftest
