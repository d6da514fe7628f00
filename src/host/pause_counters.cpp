#include "host/pause_counters.h"

#include <linux/ethtool.h>
#include <linux/sockios.h>

#include <cstring>
#include <vector>

#include "host/ethtool.h"
#include "host/port_counters.h"

namespace perftest {

Counters read_pause_counters(const std::string& interface) {
  const auto ask = [&](void* command) { return ask_driver(interface, SIOCETHTOOL, command); };
  ethtool_drvinfo driver{.cmd = ETHTOOL_GDRVINFO};
  if (!ask(&driver) || driver.n_stats == 0) return {};

  // The kernel ignores the buffer's size, so leave room for the statistics of newly added queues.
  const std::size_t room = (2 * std::size_t{driver.n_stats}) + 4096;
  std::vector<std::uint64_t> name_room(room * ETH_GSTRING_LEN / sizeof(std::uint64_t));
  std::vector<std::uint64_t> value_room(room);
  auto* names = reinterpret_cast<ethtool_gstrings*>(name_room.data());
  auto* values = reinterpret_cast<ethtool_stats*>(value_room.data());
  names->cmd = ETHTOOL_GSTRINGS;
  names->string_set = ETH_SS_STATS;
  values->cmd = ETHTOOL_GSTATS;
  if (!ask(names) || !ask(values) || names->len != values->n_stats) return {};

  Counters counters;
  for (std::size_t index = 0; index < names->len; ++index) {
    const char* text = reinterpret_cast<const char*>(names->data) + (index * ETH_GSTRING_LEN);
    const std::string name(text, strnlen(text, ETH_GSTRING_LEN));
    if (const auto meaning = meaning_of(name); meaning && meaning->kind == CounterKind::pause)
      counters[name] = values->data[index];
  }
  return counters;
}

}  // namespace perftest
