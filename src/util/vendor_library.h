#pragma once

#include <initializer_list>
#include <string>

#include "util/error.h"

namespace perftest {

// A vendor's library, loaded at run time. It is never unloaded, since its threads may still run.
class VendorLibrary {
 public:
  // Loads the first of `names` that works. Throws `Absent` if none is installed.
  VendorLibrary(std::initializer_list<const char*> names, const std::string& remedy);

  struct Absent : Error {
    using Error::Error;
  };

  // Returns null if the library lacks the symbol. Without a version, it finds the default one.
  template <class Function>
  [[nodiscard]] Function* find(const char* name, const char* version = nullptr) const {
    return reinterpret_cast<Function*>(symbol(name, version));
  }

  template <class Function>
  [[nodiscard]] Function* need(const char* name, const char* version = nullptr) const {
    if (auto* found = find<Function>(name, version)) return found;
    throw Error(name_ + " is too old", std::string("it has no ") + name);
  }

 private:
  [[nodiscard]] void* symbol(const char* name, const char* version) const;

  std::string name_;
  void* handle_ = nullptr;
};

}  // namespace perftest
