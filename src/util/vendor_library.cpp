#include "util/vendor_library.h"

#include <dlfcn.h>

#include "util/text.h"

namespace perftest {

VendorLibrary::VendorLibrary(std::initializer_list<const char*> names, const std::string& remedy) {
  std::string damage;
  for (const char* name : names) {
    name_ = name;
    handle_ = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) return;
    if (const std::string said = dlerror();
        said != name_ + ": cannot open shared object file: No such file or directory")
      damage = said;
  }
  if (damage.empty()) throw Absent(std::string(*names.begin()) + " is not installed", {}, remedy);
  throw Error(std::string("cannot load ") + *names.begin(), printable(damage), remedy);
}

void* VendorLibrary::symbol(const char* name, const char* version) const {
  return version == nullptr ? dlsym(handle_, name) : dlvsym(handle_, name, version);
}

}  // namespace perftest
