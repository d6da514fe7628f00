#include "commands/serve/service_plan.h"

#include <algorithm>
#include <boost/asio/ip/address.hpp>

#include "options/make_plan.h"
#include "options/value.h"
#include "util/text.h"
#include "workload/defaults.h"

namespace perftest {
namespace {

namespace ip = boost::asio::ip;

// A mapped IPv4 address is given as IPv4.
std::optional<ip::address> read_address(const std::string& text) {
  boost::system::error_code problem;
  ip::address address = ip::make_address(text, problem);
  if (problem) return std::nullopt;
  if (address.is_v6() && address.to_v6().is_v4_mapped())
    return ip::make_address_v4(ip::v4_mapped, address.to_v6());
  return address;
}

Subnet read_subnet(const std::string& text) {
  const auto parts = split(text, '/');
  const auto address = read_address(parts.front());
  if (!address || parts.size() > 2 || contains(text, "%"))
    throw Error("not an address or a network, such as 192.0.2.0/24");
  const std::int64_t width = contains(text, ":") ? 128 : 32;
  const std::int64_t of_mapping = address->is_v4() ? width - 32 : 0;
  const auto bits = static_cast<unsigned short>(
      (parts.size() == 1 ? width
                         : read_integer(parts.back(), {of_mapping, width}, Quantity::count)) -
      of_mapping);
  if (address->is_v4()) return ip::network_v4(address->to_v4(), bits).canonical();
  return ip::network_v6(address->to_v6(), bits).canonical();
}

std::vector<Subnet> read_subnets(const std::string& given) {
  std::vector<Subnet> subnets;
  for (const std::string& part : split(given, ',')) subnets.push_back(read_subnet(part));
  return subnets;
}

bool holds(const Subnet& subnet, const ip::address& address) {
  if (const auto* network = std::get_if<ip::network_v4>(&subnet))
    return address.is_v4() &&
           ip::network_v4(address.to_v4(), network->prefix_length()).canonical() == *network;
  const auto& network = std::get<ip::network_v6>(subnet);
  return address.is_v6() &&
         ip::network_v6(address.to_v6(), network.prefix_length()).canonical() == network;
}

ServerLimits read_server_limits(const Invocation& invocation) {
  const ServerLimits usual;
  return {.duration = invocation.value(
              "max-duration", usual.duration,
              [](std::string_view given) { return read_seconds(given, std::chrono::seconds(1)); }),
          .memory_bytes = invocation.value("max-memory", usual.memory_bytes,
                                           [](std::string_view given) {
                                             return read_integer(given, {1, std::int64_t{1} << 48U},
                                                                 Quantity::bytes);
                                           }),
          .qps = invocation.value("max-qps", usual.qps,
                                  [](std::string_view given) {
                                    return read_integer(given, {1, 65536}, Quantity::count);
                                  }),
          .threads = invocation.value("max-threads", usual.threads, [](std::string_view given) {
            return read_integer(given, {1, 256}, Quantity::count);
          })};
}

}  // namespace

bool ServicePlan::allows(const std::string& address) const {
  const auto parsed = read_address(address.substr(0, address.find('%')));
  return parsed &&
         std::ranges::any_of(allowed, [&](const Subnet& subnet) { return holds(subnet, *parsed); });
}

// One server runs both kinds of test, so a raw one leaves out what only the others can mean.
Options ServicePlan::options_for(Test test) const {
  Options own = options;
  own.test = test;
  if (!test.raw) return own;
  static_cast<GpuOptions&>(own) = {};
  own.gid_index.reset();
  own.gid_name.reset();
  own.mtu_bytes.reset();
  own.traffic_class.reset();
  if (own.uses_fabric || own.device == defaults::soft_device) own.device.reset();
  own.uses_fabric = false;
  return own;
}

ServicePlan plan_service(const Invocation& invocation) {
  const Options& options = invocation.options;
  ServicePlan plan{.control = make_plan(options, Side::server, {}, std::nullopt).control,
                   .serves_frames = invocation.own.contains("raw"),
                   .server_limits = read_server_limits(invocation),
                   .options = options};
  plan.options.server_limits = plan.server_limits;
  plan.most_clients = invocation.value(
      "max-clients", plan.most_clients,
      [](std::string_view given) { return read_integer(given, {1, 256}, Quantity::count); });
  for (const auto& subnets : invocation.every("allow", read_subnets))
    plan.allowed.insert(plan.allowed.end(), subnets.begin(), subnets.end());

  Control& control = plan.control;
  if (plan.allowed.empty()) {
    plan.allowed = read_subnets("127.0.0.0/8,::1");
    if (!control.source) control.source = control.ipv6 ? "::1" : "127.0.0.1";
    if (!plan.allows(*control.source))
      throw Error("--bind_source_ip needs --allow",
                  "with no list of networks, this listens on loopback only");
  } else if (!control.source) {
    control.ipv6 = control.ipv6 || std::ranges::any_of(plan.allowed, [](const Subnet& subnet) {
                     return std::holds_alternative<ip::network_v6>(subnet);
                   });
  }
  return plan;
}

}  // namespace perftest
