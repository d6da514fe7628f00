#include "host/ethtool.h"

#include <linux/ethtool.h>
#include <linux/net_tstamp.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "util/descriptor.h"

namespace perftest {

// Only an Internet socket passes SIOCGHWTSTAMP on under every kernel.
bool ask_driver(const std::string& interface, unsigned long request, void* data) {
  const Descriptor asker(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq named{};
  interface.copy(named.ifr_name, IFNAMSIZ - 1);
  named.ifr_data = static_cast<char*>(data);
  return ioctl(asker.get(), request, &named) == 0;
}

std::optional<double> interface_bits_per_second(const std::string& interface) {
  ethtool_cmd settings{.cmd = ETHTOOL_GSET};
  if (!ask_driver(interface, SIOCETHTOOL, &settings)) return std::nullopt;
  const auto megabits = static_cast<std::int32_t>(ethtool_cmd_speed(&settings));
  return megabits > 0 ? std::optional(megabits * 1e6) : std::nullopt;
}

std::optional<std::uint32_t> receive_queue_count(const std::string& interface) {
  ethtool_channels channels{.cmd = ETHTOOL_GCHANNELS};
  if (!ask_driver(interface, SIOCETHTOOL, &channels)) return std::nullopt;
  const std::uint32_t queues = channels.rx_count + channels.combined_count;
  return queues > 0 ? std::optional(queues) : std::nullopt;
}

std::optional<HardwareTimestamps> hardware_timestamps(const std::string& interface) {
  ethtool_ts_info offered{.cmd = ETHTOOL_GET_TS_INFO};
  if (!ask_driver(interface, SIOCETHTOOL, &offered) || offered.phc_index < 0 ||
      (offered.so_timestamping & SOF_TIMESTAMPING_RX_HARDWARE) == 0 ||
      (offered.rx_filters & (1U << HWTSTAMP_FILTER_ALL)) == 0)
    return std::nullopt;
  hwtstamp_config now{};
  return HardwareTimestamps{
      .clock_index = offered.phc_index,
      .is_on = ask_driver(interface, SIOCGHWTSTAMP, &now) && now.rx_filter == HWTSTAMP_FILTER_ALL};
}

}  // namespace perftest
