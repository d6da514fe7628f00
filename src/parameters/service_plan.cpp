#include "parameters/service_plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <climits>

#include "parameters/defaults.h"
#include "parameters/value.h"

namespace perftest {
namespace {

Subnet read_subnet(const std::string& typed) {
  const auto parts = split(typed, '/');
  const auto address = parse_mapped_ip(parts.front());
  if (!address || parts.size() > 2)
    throw Error("not an address or a network, such as 192.0.2.0/24");
  const std::int64_t width = typed.find(':') == std::string::npos ? 32 : 128;
  const std::int64_t bits =
      parts.size() == 1 ? width : read_integer(parts.back(), {0, width}, Quantity::count);
  return {.address = *address, .prefix_bits = static_cast<unsigned>(128 - width + bits)};
}

std::vector<Subnet> read_subnets(const std::string& typed) {
  std::vector<Subnet> subnets;
  for (const std::string& part : split(typed, ',')) subnets.push_back(read_subnet(part));
  return subnets;
}

// An IPv6 network holds no IPv4 address, though those are mapped into its space.
bool holds(const Subnet& subnet, const Gid& address) {
  for (unsigned bit = 0; bit < subnet.prefix_bits; ++bit)
    if (((subnet.address.at(bit / CHAR_BIT) ^ address.at(bit / CHAR_BIT)) &
         (0x80U >> (bit % CHAR_BIT))) != 0)
      return false;
  return is_ipv4(subnet.address) == is_ipv4(address);
}

ServerLimits read_server_limits(const Invocation& invocation) {
  const ServerLimits usual;
  return {.duration = invocation.value(
              "max-duration", usual.duration,
              [](std::string_view typed) { return read_seconds(typed, std::chrono::seconds(1)); }),
          .memory_bytes = invocation.value("max-memory", usual.memory_bytes,
                                           [](std::string_view typed) {
                                             return read_integer(typed, {1, std::int64_t{1} << 48U},
                                                                 Quantity::bytes);
                                           }),
          .qps = invocation.value("max-qps", usual.qps,
                                  [](std::string_view typed) {
                                    return read_integer(typed, {1, 65536}, Quantity::count);
                                  }),
          .threads = invocation.value("max-threads", usual.threads, [](std::string_view typed) {
            return read_integer(typed, {1, 256}, Quantity::count);
          })};
}

}  // namespace

bool ServicePlan::allows(const std::string& address) const {
  const auto parsed = parse_mapped_ip(address.substr(0, address.find('%')));
  return parsed &&
         std::ranges::any_of(allowed, [&](const Subnet& subnet) { return holds(subnet, *parsed); });
}

ServicePlan plan_service(const Invocation& invocation) {
  const Options& options = invocation.options;
  ServicePlan plan{.control = make_plan(options, Side::server, {}, std::nullopt).control,
                   .server_limits = read_server_limits(invocation),
                   .options = options};
  plan.options.server_limits = plan.server_limits;
  plan.most_clients = invocation.value(
      "max-clients", plan.most_clients,
      [](std::string_view typed) { return read_integer(typed, {1, 256}, Quantity::count); });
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
                     return !is_ipv4(subnet.address);
                   });
  }
  return plan;
}

void refuse_beyond_server_limits(const Plan& plan, const ServerLimits& server_limits,
                                 std::uint64_t memory_bytes) {
  const Workload& workload = plan.workload;
  const auto refuse = [](const std::string& asked, const std::string& most, const char* option) {
    throw Error("this test needs " + asked, fmt::format("this server allows {}", most),
                fmt::format("ask for less, or raise its {}", option));
  };
  // The one takes a second port, and the other joins a group in the server's name.
  if (workload.dual_port || workload.multicast)
    throw Error("'perftest serve' takes neither --dualport (-O) nor --mcg (-g)", {},
                "start the tool itself there");
  if (workload.qps_on_wire() > server_limits.qps)
    refuse(fmt::format("{} queue pairs", workload.qps_on_wire()), std::to_string(server_limits.qps),
           "--max-qps");
  if (workload.threads > server_limits.threads)
    refuse(fmt::format("{} threads", workload.threads), std::to_string(server_limits.threads),
           "--max-threads");
  if (memory_bytes > server_limits.memory_bytes)
    refuse(show_bytes(memory_bytes), show_bytes(server_limits.memory_bytes), "--max-memory");
  if (workload.endless)
    throw Error("'perftest serve' takes no --run_infinitely", {}, "give a --duration (-D) alone");
  if (!workload.timing) return;
  if (const double needed =
          in_seconds(workload.timing->duration) * static_cast<double>(workload.rounds());
      needed > in_seconds(server_limits.duration))
    refuse(fmt::format("{:g} s", needed), show_seconds(server_limits.duration), "--max-duration");
}

}  // namespace perftest
