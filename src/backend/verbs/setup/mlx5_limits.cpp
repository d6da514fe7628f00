#include "backend/verbs/setup/mlx5_limits.h"

#if HAVE_MLX5
#include <endian.h>
#include <infiniband/mlx5dv.h>

#include <algorithm>
#include <array>
#endif

namespace perftest {

#if HAVE_MLX5

namespace {

bool is_mlx5(const Device& device) {
  return device.verbs() != nullptr && mlx5dv_is_supported(device.verbs()->device);
}

}  // namespace

// mlx5dv_query_device tells this only from rdma-core 47, so the firmware is asked. The layouts are
// query_hca_cap_in, query_hca_cap_out and cmd_hca_cap in the kernel's mlx5_ifc.h.
std::optional<std::uint32_t> dc_read_limit(const Device& device) {
  constexpr std::uint32_t query_hca_cap = 0x100;
  constexpr std::uint32_t current_general_caps = 1;
  constexpr std::size_t header_words = 4;
  constexpr std::size_t capability_words = 1024;
  constexpr std::size_t dc_limits_word = 9;
  const std::array<std::uint32_t, header_words> command{htobe32(query_hca_cap << 16U),
                                                        htobe32(current_general_caps)};
  std::array<std::uint32_t, header_words + capability_words> answer{};
  if (!is_mlx5(device) || mlx5dv_devx_general_cmd(device.verbs(), command.data(), sizeof(command),
                                                  answer.data(), sizeof(answer)) != 0)
    return std::nullopt;
  const std::uint32_t limits = be32toh(answer[header_words + dc_limits_word]);
  const std::uint32_t log_requester = (limits >> 16U) & 0x3fU;
  const std::uint32_t log_responder = limits & 0x3fU;
  return std::min(1U << std::min({log_requester, log_responder, 8U}), std::uint32_t{UINT8_MAX});
}

bool lacks_blueflame([[maybe_unused]] const Device& device) {
#if HAVE_BLUEFLAME_FLAG
  mlx5dv_context offered{};
  return is_mlx5(device) && mlx5dv_query_device(device.verbs(), &offered) == 0 &&
         (offered.flags & MLX5DV_CONTEXT_FLAGS_BLUEFLAME) == 0;
#else
  return false;
#endif
}

#else

std::optional<std::uint32_t> dc_read_limit(const Device& /*device*/) { return std::nullopt; }
bool lacks_blueflame(const Device& /*device*/) { return false; }

#endif

}  // namespace perftest
