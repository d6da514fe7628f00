#include "memory/gpu/library.h"

#include <dlfcn.h>

#include "base/text.h"

namespace perftest {

VendorLibrary::VendorLibrary(std::initializer_list<const char*> names, const std::string& remedy) {
  std::string cause;
  for (const char* name : names) {
    name_ = name;
    handle_ = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) return;
    // One that is there, and lacks a library of its own, says most.
    if (const std::string said = dlerror(); cause.empty() || !said.starts_with(name_)) cause = said;
  }
  throw Absent(std::string("cannot load ") + *names.begin(), printable(cause), remedy);
}

void* VendorLibrary::symbol(const char* name) const { return dlsym(handle_, name); }

}  // namespace perftest
