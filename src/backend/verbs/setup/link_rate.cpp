#include "backend/verbs/setup/link_rate.h"

#include <dlfcn.h>

#include "host/ethtool.h"

namespace perftest {
namespace {

// ibv_query_port_speed(3) is looked up at run time, because it needs rdma-core 62.
std::optional<double> queried_rate(const Device& device, std::uint8_t port) {
  using Query = int(ibv_context*, std::uint32_t port, std::uint64_t* speed);
  constexpr double unit_bits_per_second = 100e6;
  auto* const query = reinterpret_cast<Query*>(dlsym(RTLD_DEFAULT, "ibv_query_port_speed"));
  std::uint64_t speed = 0;
  if (query == nullptr || query(device.verbs(), port, &speed) != 0 || speed == 0)
    return std::nullopt;
  return static_cast<double>(speed) * unit_bits_per_second;
}

std::optional<double> interface_rate(Device& device, std::uint8_t port) {
  const auto interface = device.raw()->interface(port);
  return interface ? interface_bits_per_second(interface->name) : std::nullopt;
}

}  // namespace

std::optional<double> true_rate(RateSource source, const ReportedRates& rates) {
  if (source == RateSource::interface && rates.is_ethernet) return rates.interface;
  if (source != RateSource::efa) return rates.sysfs;
  // The driver says 100 Gbit/s when the adapter has told it nothing.
  constexpr double efa_default = 100e9;
  constexpr double efa_sysfs_ceiling = 400e9;
  const auto rate = rates.queried ? rates.queried : rates.sysfs;
  if (rate == efa_default || (!rates.queried && rate == efa_sysfs_ceiling)) return std::nullopt;
  return rate;
}

std::optional<double> link_rate(Device& device, std::uint8_t port, const PortFolders& folders) {
  if (is_interface(device.identity().kind)) return interface_rate(device, port);
  ReportedRates rates{.sysfs = read_port_conditions(folders).link_bits_per_second};
  if (device.verbs() == nullptr) return rates.sysfs;
  const RateSource source = quirks_of(device.attributes()).rate_source;
  rates.is_ethernet = device.port(port).link_layer == IBV_LINK_LAYER_ETHERNET;
  if (source == RateSource::interface) rates.interface = interface_rate(device, port);
  if (source == RateSource::efa) rates.queried = queried_rate(device, port);
  return true_rate(source, rates);
}

}  // namespace perftest
