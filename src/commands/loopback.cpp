#include "commands/loopback.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <optional>
#include <string>

#include "devices/open.h"
#include "host/private_network.h"
#include "parameters/defaults.h"
#include "run/run.h"

namespace perftest {
namespace {

constexpr const char* far_end = "soft0-peer";

bool has_private_network(const Request& request) {
  return request.test.raw && request.device == defaults::soft_device;
}

// Signals stay blocked here: the client takes them, and tells us.
int be_server(Request request, Channel channel) {
  request.list_sorted = request.list_unsorted = false;
  Request at_far_end = request;
  if (has_private_network(request)) at_far_end.device = far_end;
  if (request.peer_device) at_far_end.device = request.peer_device;
  // One file cannot be both ends' buffer, and the counters are the client's.
  request.mapped_file = std::nullopt;
  request.mapped_offset = std::nullopt;
  request.counters.reset();
  at_far_end.counters.reset();
  request.wait_before_release = std::nullopt;
  request.requirements.clear();
  request.interval = std::nullopt;
  Watchdog watchdog;
  Dialect& client = watchdog.watch(
      native_dialect(std::move(channel), {.side = Side::server,
                                          .timeout = request.timeout.value_or(defaults::timeout),
                                          .stop = &watchdog.stop(),
                                          .pulses = &watchdog.pulses()}));
  try {
    const Station station(at_far_end, Seat::second_of_two, watchdog,
                          loopback_route(request, Side::server));
    Observer nobody;
    run(request, Side::server, station, client, watchdog, nobody);
    return EXIT_SUCCESS;
  } catch (const std::exception& problem) {
    client.abort(as_error(problem));
    return EXIT_FAILURE;
  }
}

}  // namespace

std::optional<CmRoute> loopback_route(const Request& request, Side side) {
  if (!request.cm_queues) return std::nullopt;
  const std::string near = open_device(request.device)->identity().name;
  const auto from = [&](Side end) {
    const std::string device = end == Side::server ? request.peer_device.value_or(near) : near;
    const auto routes = CmEvents().routes_from(device, request.device_port, request.ipv6_control);
    if (routes.empty()) throw Error("--rdma_cm (-R) cannot run", device + " has no IP address");
    return routes.front();
  };
  CmRoute route = from(side);
  route.peer = from(other(side)).local;
  return route;
}

void make_way_back(const Request& request) {
  if (has_private_network(request))
    enter_private_network(*request.device, far_end, largest_frame_bytes);
}

LoopbackServer::LoopbackServer(const Request& request) {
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
    if (getppid() == parent) status = be_server(request, std::move(theirs));
  } catch (const std::exception&) {
    status = EXIT_FAILURE;  // the client finds the channel closed
  }
  _exit(status);
}

LoopbackServer::~LoopbackServer() {
  // By now it has nothing left to tell, so one that is stuck is not waited for.
  pollfd watched{.fd = exited_.get()};
  constexpr int grace_ms = 500;
  if (::poll(&watched, 1, grace_ms) <= 0) kill(process_, SIGKILL);
  waitpid(process_, nullptr, 0);
}

}  // namespace perftest
