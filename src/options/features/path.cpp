
#include "options/features/features.h"
#include "options/make_plan.h"

namespace perftest {

namespace {

using namespace tools;

Value device_names() {
  Value value = text(&Options::device, "device");
  value.store = [as_text = value.store](Options& options, std::string_view input) {
    as_text(options, input);
    const std::vector<std::string> names = split(input, ',');
    const auto first = FabricName::in(names.front());
    options.uses_fabric = first.has_value();
    for (const std::string& name : names) {
      const auto each = FabricName::in(name);
      if (each && (each->provider.empty() || each->domain == ""))
        throw Error("libfabric's devices are named ofi:PROVIDER or ofi:PROVIDER/DOMAIN");
      if (!name.empty() && (each ? each->provider : "") != (first ? first->provider : ""))
        throw Error("the devices of a list must all be verbs devices, or all of one provider");
    }
  };
  return value;
}

Value link_layer() {
  Value value = choice(&Options::link, link_names);
  value.placeholder = "IB/Ethernet";
  value.store = [exact = value.store](Options& options, std::string_view input) {
    exact(options, lower_case(input));
  };
  return value;
}

// A GID is given by its index, or by an address or interface to look up in the port's table.
Value gid_choice() {
  const Value index = integer(&Options::gid_index, {0, 64});
  const Value name = text(&Options::gid_name, "");
  return {.placeholder = "index|address|interface",
          .store =
              [=](Options& options, std::string_view input) {
                options.gid_index.reset();
                options.gid_name.reset();
                (parse_number(input) ? index : name).store(options, input);
              },
          .show =
              [=](const Options& options) {
                return options.gid_name ? name.show(options) : index.show(options);
              }};
}

Value flow_labels() {
  const auto read = [](std::string_view input) {
    std::vector<std::uint32_t> labels;
    for (const std::string& part : split(input, ','))
      labels.push_back(
          static_cast<std::uint32_t>(read_integer(part, {0, 0xfffff}, Quantity::count)));
    return std::optional(labels);
  };
  return parsed(&RawOptions::flow_labels, "n,...", "", read,
                [](const auto& labels) { return listed(labels, ","); });
}

void check_path(const Options& options) {
  refuse_if(!options.test.raw && options.tos && !options.cm_queues,
            "--tos (-T) needs --rdma_cm (-R)", "without -R, --tclass sets the traffic class");
  refuse_if(options.report_per_port && !options.duration && !options.endless,
            "--report-per-port needs --duration (-D)");
  refuse_both(options.report_per_port && options.test.verb == Verb::send &&
                  (options.shared_receive_queue || options.transport == Transport::xrc ||
                   options.transport == Transport::dc),
              "--report-per-port",
              "--use-srq, or with a --connection (-c) of XRC or DC, in ib_send_bw",
              "the two ports then share one receive queue");
}

void note_adjustments(const Planning& planning) {
  const Options& options = planning.options;
  const Path& path = planning.stream.path;
  note_no_effect(planning,
                 options.cm_queues &&
                     (options.traffic_class || options.flow_labels || options.destination_lid ||
                      options.has("pkey_index") || options.service_level > 0),
                 "what --sl (-S), --tclass, --flow_label, --dlid or --pkey_index says",
                 "with --rdma_cm (-R), whose route decides");
  planning.note(options.traffic_class > UINT8_MAX,
                fmt::format("--tclass becomes {}, its low 8 bits", path.traffic_class));

  planning.note(options.dual_port && options.device_port > 1,
                "--ib-port becomes 1 and 2, for --dualport");
  planning.note(
      options.gid_index && path.gid_index && options.gid_index != path.gid_index,
      fmt::format("--gid-index becomes {}, that of rdma_cm's route", path.gid_index.value_or(0)));
  planning.note(options.gid_name && options.cm_queues,
                "--gid-index becomes that of rdma_cm's route");
  planning.note(options.cm_queues && planning.agreed.kind == PeerKind::perftest &&
                    planning.agreed.mtu_bytes < planning.capabilities.active_mtu_bytes &&
                    options.mtu_bytes,
                "--mtu does not reach perftest's rdma_cm queue pairs, which take the route's");

  const std::uint32_t mtu = options.mtu_bytes.value_or(0);
  planning.note(!options.test.raw && mtu != 0 && mtu != path.mtu_bytes,
                fmt::format("--mtu {} becomes {}, {}{}", mtu, path.mtu_bytes,
                            path.has_peers_mtu ? "the peer's" : "the port's",
                            is_path_mtu(mtu) ? "" : " (an MTU is 256, 512, 1024, 2048 or 4096)"));
}

void plan_path(const Planning& planning) {
  const auto& [options, side, capabilities, own, peer, agreed, plan, stream] = planning;
  Path& path = stream.path;
  path.device = options.device;
  path.is_mlx5 = capabilities.is_mlx5;
  path.port = options.dual_port ? defaults::device_port
                                : options.device_port.value_or(defaults::device_port);
  path.gid_index =
      options.gid_index && !options.cm_queues ? options.gid_index : capabilities.gid_index;
  path.mtu_bytes = agreed.mtu_bytes;
  path.has_peers_mtu = agreed.mtu_bytes < own.mtu_bytes;
  path.service_level = options.service_level.value_or(0);
  path.destination_lid = options.destination_lid > 0 ? options.destination_lid : std::nullopt;
  path.traffic_class = static_cast<std::uint8_t>(options.traffic_class.value_or(0));
  path.flow_labels = options.flow_labels.value_or(std::vector<std::uint32_t>());
  path.tos = options.tos;
  stream.workload.dual_port = options.dual_port;
  stream.workload.per_port = options.report_per_port;
  note_adjustments(planning);

  if (const auto gid = peer && !options.multicast_group
                           ? agree_on_gid(capabilities, side, own, *peer)
                           : std::nullopt) {
    path.gid_index = gid->index;
    path.gid_kind = gid->kind;
  }
  if (const auto rate = agreed.link_bits_per_second; rate && planning.is_measured())
    plan.line_bits_per_second = *rate * (options.dual_port ? 2 : 1);
}

void finish_path(const Planning& planning) {
  const Capabilities& capabilities = planning.capabilities;
  const std::string& device = capabilities.device;
  const StreamPlan& stream = planning.stream;
  if (capabilities.is_iwarp && !stream.path.connects_through_cm)
    throw Error(device + " is an iWARP device", "it connects only through rdma_cm",
                "add -R on both sides");
  if (stream.workload.dual_port && capabilities.ports < 2)
    throw Error("--dualport (-O) cannot run", device + " has one port").as_unsupported();
  if (stream.path.pkey_index >= std::max(capabilities.pkeys, 1U))
    throw Error(fmt::format("--pkey_index cannot be {}", stream.path.pkey_index),
                fmt::format("the table of {} has {} entries", device, capabilities.pkeys));
}

}  // namespace

// clang-format off
Feature path_feature() {
  return {.title = "Device and path", .options = {
    {.name = "ib-dev", .letter = 'd', .value = device_names(),
     .setting = {"path.device", &Path::device, incidental},
     .help = "Device to measure (default: the first adapter). soft0 needs no hardware, and ofi:PROVIDER is libfabric. An ib_* tool takes several, with commas",
     .raw_help = "An adapter, an Ethernet interface, xdp:INTERFACE for AF_XDP, or soft0 with --loopback (default: the interface that leads to the peer; with --client or --server, the first adapter)"},
    {.name = "ib-port", .letter = 'i', .value = integer(&Options::device_port, {1, 255}),
     .fallback = always<defaults::device_port>, .api = Api::verbs,
     .setting = {"path.port", &Path::port, incidental},
     .help = "Port of the device"},
    {.name = "gid-index", .letter = 'x', .value = gid_choice(), .tools = verbs, .api = Api::verbs,
     .setting = {"path.gid_index", &Path::gid_index},
     .help = "GID table entry (default: none on InfiniBand; on Ethernet, the best of a kind that both sides have)"},
    {.name = "mtu", .letter = 'm',
     .value = integer(&Options::mtu_bytes, {0, int_max}, Quantity::bytes), .api = Api::verbs, .raw_scope = Scope::shared,
     .setting = {"path.mtu_bytes", &Path::mtu_bytes},
     .help = "Path MTU: 256, 512, 1024, 2048 or 4096 (default: the port's). The lower side's is used",
     .raw_help = "Largest frame, 64 to 9600 (default: the port's). It is also the default size for bandwidth"},
    {.name = "sl", .letter = 'S', .value = integer(&Options::service_level, {0, 15}),
     .fallback = always<0>, .api = Api::verbs,
     .setting = {"path.service_level", &Path::service_level},
     .help = "Service level",
     .raw_help = "Service level; on an interface, the socket's priority"},
    {.name = "qp-timeout", .letter = 'u', .value = integer(&Path::ack_timeout, {0, 31}),
     .fallback = always<14>, .tools = verbs, .elsewhere = Elsewhere::noted, .api = Api::verbs,
     .setting = {"path.qp_timeout"},
     .help = "Wait 4.096 us * 2^n for an acknowledgement"},
    {.name = "ipv6", .value = flag(&Options::prefers_ipv6_gid), .tools = verbs,
     .elsewhere = Elsewhere::noted, .api = Api::verbs, .level = Level::real_kernel,
     .help = "Prefer a GID that is not an IPv4 address"},
    {.name = "tclass", .value = integer(&Options::traffic_class, {0, int_max}), .tools = verbs,
     .elsewhere = Elsewhere::noted, .api = Api::verbs, .level = Level::real_kernel,
     .setting = {"path.traffic_class", &Path::traffic_class},
     .help = "Traffic class of the global route header. An ib_* tool with -R takes -T instead"},
    {.name = "tos", .letter = 'T', .value = integer(&Options::tos, {0, 255}), .api = Api::verbs, .raw_scope = Scope::shared,
     .level = Level::real_kernel,
     .setting = {"path.tos", &Path::tos},
     .help = "With -R, the type of service. The client's value applies",
     .raw_help = "IPv4 TOS or IPv6 traffic class. The rules of a --server match it"},
    {.name = "flow_label", .value = flow_labels(), .api = Api::verbs, .raw_scope = Scope::shared, .level = Level::real_kernel,
     .setting = {"path.flow_labels", &Path::flow_labels},
     .help = "Flow labels of the global route header. The queue pairs take them in turn",
     .raw_help = "IPv6 flow label. The rules of a --server match it"},
    {.name = "pkey_index", .value = integer(&Path::pkey_index, {0, 65535}), .fallback = always<0>,
     .tools = verbs, .elsewhere = Elsewhere::noted, .api = Api::verbs, .level = Level::mock,
     .setting = {"path.pkey_index"},
     .help = "Partition key table entry"},
    {.name = "dlid", .value = integer(&Options::destination_lid, {0, 65535}), .tools = verbs,
     .elsewhere = Elsewhere::noted, .api = Api::verbs, .level = Level::mock,
     .setting = {"path.destination_lid", &Path::destination_lid},
     .help = "Send to this LID instead of the peer's"},
    {.name = "force-link", .value = link_layer(), .api = Api::verbs, .level = Level::mock,
     .help = "Take the port's link layer to be this"},
    {.name = "dualport", .letter = 'O', .value = flag(&Options::dual_port), .tools = verbs_bandwidth,
     .api = Api::verbs,
     .scope = Scope::shared, .level = Level::mock,
     .excludes = {{"rdma_cm", "rdma_cm's route leaves through one port"}},
     .setting = {"workload.dual_port", &Workload::dual_port},
     .help = "Use ports 1 and 2, with --qp queue pairs on each"},
    {.name = "report-per-port", .value = flag(&Options::report_per_port), .tools = verbs_bandwidth,
     .api = Api::verbs,
     .scope = Scope::shared, .level = Level::mock, .needs = "dualport",
     .help = "With -O in a timed run, add columns for each port"},
  }, .check = check_path, .plan = plan_path, .finish = finish_path};
}
// clang-format on

}  // namespace perftest
