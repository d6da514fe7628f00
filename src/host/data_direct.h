#pragma once

#include <dlfcn.h>
#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>

namespace perftest {

// The type of mlx5dv_reg_dmabuf_mr(3). It is looked up at run time, since GPU nodes often have a
// later libmlx5 than their distribution's packages were built with.
using RegisterDataDirect = ibv_mr*(ibv_pd* domain, std::uint64_t offset, std::size_t bytes,
                                   std::uint64_t address, int descriptor, int access,
                                   int mlx5_access);
inline constexpr int data_direct_access = 1;

[[nodiscard]] inline RegisterDataDirect* data_direct_call() {
  return reinterpret_cast<RegisterDataDirect*>(dlsym(RTLD_DEFAULT, "mlx5dv_reg_dmabuf_mr"));
}

[[nodiscard]] inline bool has_data_direct() { return data_direct_call() != nullptr; }

}  // namespace perftest
