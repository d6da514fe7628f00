#include "commands/test/loopback.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <optional>
#include <string>

#include "backend/verbs/devices/open.h"
#include "host/private_network.h"
#include "run/run.h"
#include "workload/defaults.h"

namespace perftest {
namespace {

constexpr const char* far_end = "soft0-peer";
constexpr std::uint32_t largest_for_xdp = 3000;  // veth runs no XDP program at a much larger MTU.

bool has_private_network(const Options& options) {
  return options.test.raw && interface_in(options.device.value_or("")) == defaults::soft_device;
}

// Signals stay blocked in the server. The client handles them and tells the server.
int be_server(Options options, Channel channel) {
  options.list_sorted = options.list_unsorted = false;
  Options at_far_end = options;
  if (has_private_network(options))
    at_far_end.device = std::string(options.uses_xdp() ? xdp_prefix : "") + far_end;
  if (options.peer_device) at_far_end.device = options.peer_device;
  // One file cannot be both ends' buffer, and the counters are the client's.
  options.mapped_file = std::nullopt;
  options.mapped_offset = std::nullopt;
  options.counters.reset();
  at_far_end.counters.reset();
  options.wait_before_release = std::nullopt;
  options.requirements.clear();
  options.interval = std::nullopt;
  Watchdog watchdog;
  ControlProtocol& client = watchdog.watch(native_protocol(
      std::move(channel),
      watchdog.control_context(Side::server, options.timeout.value_or(defaults::timeout))));
  try {
    const LocalHost local_host(at_far_end, CoreShare::second_of_two, watchdog,
                               loopback_route(options, Side::server));
    Observer nobody;
    run(options, Side::server, local_host, client, watchdog, nobody);
    return EXIT_SUCCESS;
  } catch (const std::exception& problem) {
    client.abort(as_error(problem));
    return EXIT_FAILURE;
  }
}

}  // namespace

std::optional<CmRoute> loopback_route(const Options& options, Side side) {
  if (!options.cm_queues) return std::nullopt;
  const std::string near = open_device(options.device)->identity().name;
  const auto from = [&](Side end) {
    const std::string device = end == Side::server ? options.peer_device.value_or(near) : near;
    const auto routes = CmEvents().routes_from(device, options.device_port, options.ipv6_control);
    if (routes.empty()) throw Error("--rdma_cm (-R) cannot run", device + " has no IP address");
    return routes.front();
  };
  CmRoute route = from(side);
  route.peer = from(other(side)).local;
  return route;
}

void make_private_pair(const Options& options) {
  if (has_private_network(options))
    enter_private_network(std::string(defaults::soft_device), far_end,
                          options.uses_xdp() ? largest_for_xdp : largest_frame_bytes);
}

LoopbackServer::LoopbackServer(const Options& options) {
  auto [own, theirs] = Channel::pair();
  Pipe exit_pipe = Pipe::open();
  const pid_t parent = getpid();
  process_ = fork();
  if (process_ < 0) throw system_failure("cannot start the other end", errno);
  if (process_ > 0) {
    channel_ = std::move(own);
    exited_ = std::move(exit_pipe.read_end);
    return;
  }
  own = Channel(Descriptor());
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  int status = EXIT_FAILURE;
  try {
    if (getppid() == parent) status = be_server(options, std::move(theirs));
  } catch (const std::exception&) {
    status = EXIT_FAILURE;  // The client will find the channel closed.
  }
  _exit(status);
}

LoopbackServer::~LoopbackServer() {
  // The server has nothing left to report by now, so it is killed if it is stuck.
  pollfd watched{.fd = exited_.get()};
  constexpr int grace_ms = 500;
  if (::poll(&watched, 1, grace_ms) <= 0) kill(process_, SIGKILL);
  waitpid(process_, nullptr, 0);
}

}  // namespace perftest
