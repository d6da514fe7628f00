#pragma once

#include <rdma/fabric.h>

#include <cstdint>
#include <memory>
#include <string>

#include "util/error.h"

namespace perftest {

// The few functions that libfabric exports. Every other call is inline, and goes through an object.
struct FabricLibrary {
  decltype(&fi_getinfo) getinfo;
  decltype(&fi_dupinfo) dupinfo;
  decltype(&fi_freeinfo) freeinfo;
  decltype(&fi_fabric) fabric;
  decltype(&fi_strerror) strerror;
  std::uint32_t version;

  [[nodiscard]] std::string version_text() const;
  // The version of the API that we ask for.
  [[nodiscard]] std::uint32_t api_version() const;
};

// Loads libfabric.so.1 on the first call, or throws an error that says what to install.
[[nodiscard]] const FabricLibrary& fabric_library();

struct FreeInfo {
  // The library has been loaded by now, so this does not throw.
  void operator()(fi_info* info) const { fabric_library().freeinfo(info); }
};
// It owns a whole list.
using Info = std::unique_ptr<fi_info, FreeInfo>;

// Copies one entry, or makes an empty one from null.
[[nodiscard]] Info copy_of(const fi_info* info);

struct CloseFid {
  void operator()(auto* object) const noexcept { fi_close(&object->fid); }
};
template <class Object>
using Fid = std::unique_ptr<Object, CloseFid>;

// `code` is one of libfabric's, with either sign. FI_ENOSYS and its like mark it as unsupported.
[[nodiscard]] Error fabric_failure(const std::string& what, std::int64_t code,
                                   const std::string& fix = {});

inline void check_fabric_call(std::int64_t code, const char* what) {
  if (code != 0) throw fabric_failure(std::string("libfabric cannot ") + what, code);
}

// `open` is given the place for the object, and returns libfabric's code.
template <class Object>
[[nodiscard]] Fid<Object> open_fid(const char* what, const auto& open) {
  Object* object = nullptr;
  check_fabric_call(open(&object), what);
  return Fid<Object>(object);
}

}  // namespace perftest
