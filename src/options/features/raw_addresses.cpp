
#include "options/features/features.h"
#include "options/raw_headers.h"

namespace perftest {

namespace {

constexpr Range ports{0, 65535};

Value role(Side side) {
  return {.store = [=](Options& options, std::string_view) { options.role = side; },
          .show =
              [=](const Options& options) {
                return options.role == side ? std::optional<std::string>("") : std::nullopt;
              }};
}

Value mac(std::optional<Mac> RawOptions::* member) {
  return parsed(member, "mac", "not a MAC address, such as 02:00:5e:00:53:01", parse_mac,
                [](const Mac& value) { return show(value); });
}

Value address(std::optional<IpAddress> RawOptions::* member) {
  return parsed(member, "address", "not an IP address, such as 192.0.2.1 or 2001:db8::1", parse_ip,
                [](const IpAddress& value) { return show(value); });
}

void check_raw_addresses(const Options& options) {
  if (!options.test.raw) return;
  const bool is_soft = interface_in(options.device.value_or("")) == defaults::soft_device;
  if (!options.loopback) {
    refuse_if(is_soft, "soft0 carries frames only with --loopback",
              "add --loopback, or name an interface with -d");
    refuse_both(options.finds_frame_path() && options.reversed && options.test.is_latency(),
                "--reversed", "a raw latency test", "run the client on the other host instead");
    return;
  }
  refuse_if(!is_soft && options.device != "lo" && !options.peer_device,
            "--loopback needs a device that frames come back on",
            "add -d soft0, which makes a private veth pair, or --peer-dev");
  refuse_both(options.reversed, "--reversed", "--loopback in a raw Ethernet tool",
              "there is no role to swap");
  refuse_if(options.role && options.test.moves_frames(),
            "--loopback runs both ends here, so it takes neither --server nor --client");
  refuse_both(options.forwards, "--mac_fwd", "--loopback",
              "both ends would forward, and neither would send");
}

void plan_raw_addresses(const Planning& planning) {
  const Options& options = planning.options;
  if (!options.test.raw) return;
  planning.plan.output.summarises = !options.role;
  planning.stream.raw = RawPlan{
      .headers =
          planning.is_measured()
              ? plan_headers(options, planning.side, planning.capabilities, planning.plan.changes)
              : headers_of_background(options, *planning.plan.measured().raw),
      .learns_peer_mac = planning.side == Side::server && options.role && !options.loopback &&
                         !options.dest_mac && !options.remote_mac,
      .has_service_level = options.service_level.has_value(),
      .has_software_rules = planning.capabilities.is_interface,
      // A path may rewrite the class, and a user who typed no rule would not know why nothing came.
      .matches_class = planning.side == Side::server && !options.finds_frame_path()};
}

}  // namespace

// clang-format off
Feature raw_addresses_feature() {
  const auto row = [](std::string_view name, char letter, Value value, std::string_view help,
                      Scope scope = Scope::local) {
    return Option{.name = name, .letter = letter, .value = std::move(value),
                  .tools = tools::raw, .elsewhere = Elsewhere::noted, .raw_scope = scope, .help = help};
  };
  return {.title = "Role and addresses", .options = {
    row("server", 'Z', role(Side::server), "Receive or answer with no control connection, as upstream perftest does"),
    row("client", 'P', role(Side::client), "Send first, with no control connection"),
    row("local_mac", 0, mac(&Options::local_mac), "This side's MAC (default: the port's)"),
    row("remote_mac", 0, mac(&Options::remote_mac), "The other side's MAC, or the router's (default: the next hop's)"),
    row("local_ip", 0, address(&Options::local_ip), "This side's IP address"),
    row("remote_ip", 0, address(&Options::remote_ip), "The other side's IP address"),
    row("local_port", 0, integer(&Options::local_port, ports), "This side's first port"),
    row("remote_port", 0, integer(&Options::remote_port, ports), "The other side's first port"),
    row("source_mac", 'B', mac(&Options::source_mac), "In the older spelling, this side's MAC"),
    row("dest_mac", 'E', mac(&Options::dest_mac), "The other side's MAC"),
    row("source_ip", 'j', address(&Options::source_ip), "The client's IP address", Scope::shared),
    row("dest_ip", 'J', address(&Options::dest_ip), "The server's IP address", Scope::shared),
    row("source_port", 'k', integer(&Options::source_port, ports), "The client's first port", Scope::shared),
    row("dest_port", 'K', integer(&Options::dest_port, ports), "The server's first port", Scope::shared),
  }, .check = check_raw_addresses, .plan = plan_raw_addresses};
}
// clang-format on

}  // namespace perftest
