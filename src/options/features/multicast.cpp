
#include "options/features/features.h"

namespace perftest {

namespace {

using namespace tools;

// A group is given as upstream's 16 colon-separated numbers, or as an address.
Value group() {
  const auto read = [](std::string_view input) -> std::optional<Gid> {
    const auto parts = split(input, ':');
    Gid gid{};
    if (parts.size() == gid.size()) {
      std::ranges::transform(parts, gid.begin(), [](const std::string& part) {
        return static_cast<std::uint8_t>(read_integer(part, {0, 255}, Quantity::count));
      });
    } else if (const auto address = parse_mapped_ip(input)) {
      gid = *address;
    }
    return gid[0] == 0xff || (is_ipv4(gid) && gid[12] >> 4U == 0xe) ? std::optional(gid)
                                                                    : std::nullopt;
  };
  return parsed(&Options::group, "gid",
                "not a multicast group, as 16 numbers joined by ':' or as an IP address", read,
                [](const Gid& gid) { return listed(gid, ":"); });
}

void check_multicast(const Options& options) {
  refuse_if(options.connectionless && (!options.multicast_group || !options.endless ||
                                       options.side() == Side::client || options.reversed),
            "--connectionless is for a server with --mcg (-g) and --run_infinitely");
}

void plan_multicast(const Planning& planning) {
  const Options& options = planning.options;
  Path& path = planning.stream.path;
  planning.stream.workload.multicast = options.multicast_group;
  path.group = options.group;
  note_no_effect(planning,
                 verbs_sends.contains(options.test) && options.group && !options.multicast_group,
                 "--MGID", "without --mcg (-g)");

  // Upstream takes entry 0, from which RoCE reaches no IPv4 group.
  if (!options.multicast_group || options.gid_index || options.gid_name) return;
  const bool keeps_best =
      options.group ? is_ipv4(*options.group) : planning.agreed.kind != PeerKind::perftest;
  if (!path.gid_index || !keeps_best) path.gid_index = 0;
}

}  // namespace

// clang-format off
Feature multicast_feature() {
  return {.title = "Multicast", .options = {
    {.name = "mcg", .letter = 'g', .value = flag(&Options::multicast_group), .tools = verbs_sends,
     .api = Api::verbs,
     .scope = Scope::shared, .level = Level::real_kernel,
     .excludes = {{"rdma_cm", "rdma_cm would connect the two hosts, and not the group"},
                  {"qp", "each queue pair would receive every message"},
                  {"dualport", "each port would receive every message"}},
     .setting = {"workload.multicast", &Workload::multicast},
     .help = "Send to a multicast group, on UD"},
    {.name = "MGID", .letter = 'M', .value = group(), .tools = verbs_sends,
     .elsewhere = Elsewhere::noted,
     .api = Api::verbs, .scope = Scope::shared, .level = Level::real_kernel,
     .setting = {"path.group", &Path::group},
     .help = "The group, as 16 numbers joined by ':' or as an IP address"},
    {.name = "connectionless", .value = flag(&Options::connectionless), .tools = verbs_sends,
     .api = Api::verbs,
     .level = Level::real_kernel,
     .setting = {"control.connectionless", &Control::connectionless, incidental},
     .help = "As ib_send_bw -g --run_infinitely, receive with no control connection"},
  }, .check = check_multicast, .plan = plan_multicast};
}
// clang-format on

}  // namespace perftest
