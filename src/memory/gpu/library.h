#pragma once

#include <initializer_list>
#include <optional>
#include <string>

#include "util/error.h"

namespace perftest {

// A vendor's library, loaded as we run. It is never unloaded, since its threads may outlive us.
class VendorLibrary {
 public:
  // The first of these that loads. Throws `Absent` if none is there at all.
  VendorLibrary(std::initializer_list<const char*> names, const std::string& remedy);

  struct Absent : Error {
    using Error::Error;
  };

  // Null if it has none.
  template <class Function>
  [[nodiscard]] Function* find(const char* name) const {
    return reinterpret_cast<Function*>(symbol(name));
  }

  template <class Function>
  [[nodiscard]] Function* need(const char* name) const {
    if (auto* found = find<Function>(name)) return found;
    throw Error(name_ + " is too old", std::string("it has no ") + name);
  }

 private:
  [[nodiscard]] void* symbol(const char* name) const;

  std::string name_;
  void* handle_ = nullptr;
};

}  // namespace perftest
