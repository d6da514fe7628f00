#include "backend/verbs/devices/quirks.h"

#include <algorithm>
#include <array>
#include <limits>

namespace perftest {
namespace {

struct Family {
  std::uint32_t vendor;
  std::uint32_t first_part;
  std::uint32_t last_part;
  Quirks quirks;
};

constexpr std::uint32_t any = std::numeric_limits<std::uint32_t>::max();

constexpr InlineDefaults usual;

constexpr InlineDefaults up_to(std::uint32_t bytes) {
  return {.write = bytes, .send = bytes, .datagram = bytes};
}

// Recent kernels give mlx5's `max_qp_wr` for the largest work request, which is four times ours.
constexpr Quirks mlx5{.inline_defaults = usual,
                      .prefers_qp_ex = true,
                      .is_mlx5 = true,
                      .known_queue_depth = 32768,
                      .counts_grh = true,
                      .rate_source = RateSource::sysfs};

// The defaults are perftest 6.29's. The first row that matches decides. Some drivers report an
// OUI as their vendor and some the PCI id, so distinctive part numbers stand alone.
// clang-format off
constexpr auto families = std::to_array<Family>({
  {soft_vendor, 0, any, {.inline_defaults = usual, .prefers_qp_ex = true, .counts_grh = true}},
  {0xffffff, 0, any,    {.prefers_qp_ex = true, .in_kernel_software = true,
                         .counts_grh = true}},                                   // rxe
  {0x626d74, 0, any,    {.in_kernel_software = true}},                           // siw
  {0x1425, 0, any,      {.inline_defaults = usual}},                             // Chelsio
  {0x1dd8, 0, any,      {.inline_defaults = usual}},                             // Pensando
  {0x209b, 0x1000, 0x1000, {.inline_defaults = usual}},                          // TCU1
  {0x8086, 14289, 14289, {.inline_defaults = up_to(48)}},                        // Intel X722
  {0x8086, 0, any,      {.inline_defaults = up_to(101)}},
  {0x1f67, 0x1021, 0x1021, {.inline_defaults = up_to(64), .prefers_qp_ex = true}},  // Yunsilicon
  {0x1f67, 0x1023, 0x1023, {.inline_defaults = up_to(64), .prefers_qp_ex = true}},
  {0x1f67, 0, any,      {.inline_defaults = up_to(32), .prefers_qp_ex = true}},
  {0x1f0f, 0x1047, 0x1610, {.inline_defaults = {465, 465, 434}}},                // Nebula
  {0x1f0f, 0x3500, 0x350a, {.inline_defaults = {465, 465, 434}}},
  {0x1f0f, 0, any,      {.inline_defaults = {32, 32, 0}}},
  {0x14e4, 0, any,      {.inline_defaults = up_to(96)}},                         // Broadcom
  {0x1077, 5684, 5734,  {.inline_defaults = up_to(128)}},                        // QLogic E4
  {0x1077, 32880, 33168, {.inline_defaults = usual}},
  {any, 1824, 1824,     {.inline_defaults = usual}},                             // Emulex
  {any, 4223, 4223,     {.inline_defaults = up_to(96)}},                         // Alibaba ERDMA
  {any, 61344, 61359,   {.inline_defaults = up_to(32), .prefers_qp_ex = true,
                         .signals_every_send = true, .has_connections = false,
                         .rate_source = RateSource::efa}},                       // AWS EFA
  {any, 41506, 41519,   {.inline_defaults = up_to(32), .prefers_qp_ex = true}},  // HiSilicon
  {any, 25408, 26478,   {.inline_defaults = usual, .counts_grh = true}},         // ConnectX, -2
  {any, 4099, 4104,     {.inline_defaults = usual, .largest_default_mtu = 2048,
                         .counts_grh = true}},                                   // ConnectX-3
  {any, 4113, 4159,     mlx5},
  {any, 41682, 41727,   mlx5},                                                   // BlueField
});
// clang-format on

}  // namespace

Quirks quirks_of(const ibv_device_attr& attributes) {
  const auto* const found = std::ranges::find_if(families, [&](const Family& family) {
    return (family.vendor == any || family.vendor == attributes.vendor_id) &&
           family.first_part <= attributes.vendor_part_id &&
           attributes.vendor_part_id <= family.last_part;
  });
  return found == families.end() ? Quirks{} : found->quirks;
}

}  // namespace perftest
