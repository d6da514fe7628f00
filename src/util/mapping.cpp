#include "util/mapping.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>

#include "util/error.h"
#include "util/units.h"

namespace perftest {

Mapping::Mapping(int flags, int descriptor, Extent extent) : size_(extent.bytes) {
  void* const data = mmap(nullptr, size_, PROT_READ | PROT_WRITE, flags, descriptor,
                          static_cast<off_t>(extent.offset));
  const int code = errno;
  if (data == MAP_FAILED) throw system_failure("cannot map " + show_bytes(size_), code);
  data_ = static_cast<std::byte*>(data);
}

Mapping::~Mapping() {
  if (data_ != nullptr) munmap(data_, size_);
}

Mapping Mapping::anonymous(std::size_t bytes) {
  return {MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, {.bytes = bytes}};
}

Mapping Mapping::huge(std::size_t bytes) {
  return {MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE | MAP_HUGETLB, -1, {.bytes = bytes}};
}

Mapping Mapping::shared(int descriptor, Extent extent, Pages pages) {
  return {MAP_SHARED | (pages == Pages::resident ? MAP_POPULATE : 0), descriptor, extent};
}

Descriptor memory_file(const char* name, std::uint64_t bytes) {
  Descriptor file = Descriptor::checked(memfd_create(name, MFD_CLOEXEC), "create shared memory");
  if (ftruncate(file.get(), static_cast<off_t>(bytes)) != 0)
    throw system_failure("cannot size shared memory", errno);
  return file;
}

std::size_t page_bytes() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }

}  // namespace perftest
