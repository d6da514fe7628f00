#include "commands/serve/serve.h"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>
#include <ctime>
#include <list>

#include "backend/verbs/devices/raw_port.h"
#include "commands/serve/served_test.h"
#include "commands/test/printer.h"
#include "control/tcp.h"
#include "options/make_plan.h"
#include "run/backends.h"
#include "run/frame_meeting.h"
#include "util/units.h"

namespace perftest {
namespace {

// A client waits briefly for a free place, since a script's previous test may be just ending.
// Closing the AF_XDP sockets of many queues takes seconds.
std::chrono::seconds wait_for_a_place(const ServicePlan& plan) {
  return std::chrono::seconds(plan.options.uses_xdp() ? 5 : 1);
}
constexpr std::size_t most_waiting_for_a_place = 64;
// A test ends itself at its time limit. One that is stuck in a driver is killed after this grace.
constexpr std::chrono::seconds time_to_end(5);

void log_line(const std::string& text) {
  print(fmt::format("{} {}\n", show_time(std::chrono::system_clock::now()),
                    printable(text, PIPE_BUF)));
}

// The server's main process. It has one thread, keeps no device open, and reads only greetings.
class Service {
 public:
  explicit Service(ServicePlan plan)
      : plan_(std::move(plan)),
        signals_(divert_signals()),
        listener_(std::in_place, plan_.control),
        pending_(listener_->room()) {}

  void run() {
    log_line(fmt::format("listening on port {} of {}", plan_.control.tcp_port,
                         listening_address(plan_.control).host()));
    while (listener_ || !tests_.empty()) {
      if (await_news()) close_listeners();
      std::erase_if(tests_, has_ended);
      if (!listener_) continue;
      if (auto client = pending_.take()) waiting_.push_back(std::move(*client));
      if (auto client = listener_->accept()) screen(std::move(*client));
      accept_clients();
    }
  }

 private:
  struct Child {
    pid_t process;
    Descriptor outcome;  // It delivers the log line, and hangs up when the process exits.
    std::string client;
    Instant kill_at;
    Instant began_at = steady_now();
    std::string line;
  };

  // Returns true if a signal arrived.
  [[nodiscard]] bool await_news() const {
    std::vector<pollfd> watched{{.fd = listener_ ? signals_.get() : -1, .events = POLLIN},
                                {.fd = listener_ ? listener_->descriptor() : -1, .events = POLLIN}};
    pending_.add_to(watched);
    Instant deadline = pending_.deadline().value_or(steady_now() + std::chrono::hours(1));
    if (!waiting_.empty())
      deadline = std::min(deadline, waiting_.front().came_at + wait_for_a_place(plan_));
    for (const Child& test : tests_) {
      watched.push_back({.fd = test.outcome.get(), .events = POLLIN});
      deadline = std::min(deadline, test.kill_at);
    }
    await_any(watched, deadline);
    return watched.front().revents != 0;
  }

  void drop_pending() {
    listener_.reset();
    pending_ = PendingClients(0);
    waiting_.clear();
  }

  void close_listeners() {
    drop_pending();
    for (Child& test : tests_) {
      kill(test.process, SIGTERM);
      test.kill_at = std::min(test.kill_at, steady_now() + time_to_end);
    }
  }

  // Refused addresses are logged at most once a second, so that a flood cannot fill the log.
  void screen(PendingClient client) {
    if (plan_.allows(client.address.host())) {
      pending_.admit(std::move(client));
    } else if (steady_now() >= quiet_until_) {
      quiet_until_ = steady_now() + std::chrono::seconds(1);
      log_line(client.address.host() + " refused: it is outside --allow");
    }
  }

  void accept_clients() {
    for (; !waiting_.empty(); waiting_.pop_front()) {
      PendingClient& client = waiting_.front();
      if (tests_.size() < plan_.most_clients) {
        start(client);
      } else if (waiting_.size() > most_waiting_for_a_place ||
                 steady_now() >= client.came_at + wait_for_a_place(plan_)) {
        refuse(client, Error("it is busy",
                             fmt::format("it runs {} at once",
                                         plan_.most_clients == 1
                                             ? "one test"
                                             : fmt::format("{} tests", plan_.most_clients)),
                             "try again later, or raise its --max-clients"));
      } else {
        return;
      }
    }
  }

  static void refuse(const PendingClient& client, const Error& reason) {
    turn_away(client.channel, client.greeting, reason);
    log_line(fmt::format("{} refused: {}", client.address.host(), reason.what()));
  }

  void start(PendingClient& client) {
    Pipe outcome = Pipe::open();
    const pid_t parent = getpid();
    const pid_t process = fork();
    if (process == 0) become_test(std::move(client), parent, outcome.write_end);
    if (process < 0) {
      refuse(client, system_failure("it cannot start a process", errno));
      return;
    }
    tests_.push_back({.process = process,
                      .outcome = std::move(outcome.read_end),
                      .client = client.address.host(),
                      .kill_at = steady_now() + plan_.server_limits.duration + (2 * time_to_end)});
  }

  // The child drops every other client's state before it runs its test.
  [[noreturn]] void become_test(PendingClient client, pid_t parent,
                                const Descriptor& outcome) noexcept {
    drop_pending();
    tests_.clear();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    try {
      if (getppid() == parent)
        serve_test(std::move(client), plan_, std::move(signals_),
                   [&](const std::string& line) { write_all(outcome.get(), line, "the outcome"); });
    } catch (const std::exception&) {
      _exit(EXIT_FAILURE);
    }
    _exit(EXIT_SUCCESS);
  }

  static bool has_ended(Child& test) {
    if (steady_now() >= test.kill_at) {
      kill(test.process, SIGKILL);
      test.kill_at = steady_now() + time_to_end;
    }
    std::array<char, PIPE_BUF> bytes{};
    const ssize_t count = read(test.outcome.get(), bytes.data(), bytes.size());
    if (count > 0) test.line.append(bytes.data(), static_cast<std::size_t>(count));
    if (count != 0) return false;

    int status = 0;
    waitpid(test.process, &status, 0);
    if (WIFSIGNALED(status))
      test.line = fmt::format("failed: its process died of signal {}", WTERMSIG(status));
    if (test.line.empty())
      test.line = fmt::format("failed: its process exited {}", WEXITSTATUS(status));
    log_line(fmt::format("{} {} ({:.2f} s)", test.client, test.line,
                         in_seconds(steady_now() - test.began_at)));
    return true;
  }

  ServicePlan plan_;
  Descriptor signals_;
  std::optional<TcpListener> listener_;
  PendingClients pending_;
  std::deque<PendingClient> waiting_;
  std::list<Child> tests_;
  Instant quiet_until_;
};

// Checks the device at start-up, so that a server that could serve nobody does not look healthy.
void check_device(const Options& options) {
  const auto backend = open_backend(options, std::nullopt);
  const PortInfo port = backend->ports().front();
  const Topology topology;
  static_cast<void>(topology.place(topology.mask(), std::nullopt, CoreShare::alone,
                                   {.cpus = options.cores, .numa_node = options.numa_node}));
  if (port.capabilities.is_iwarp)
    throw Error(port.device + " is an iWARP device",
                "it needs -R, which 'perftest serve' does not have", "start each tool itself");
  if (const auto gpu = gpu_asked_for(options))
    backend->try_gpu(choose_gpu(open_gpu_runtime(*gpu), *gpu, PciTree(), port.sysfs_path), *gpu);
}

void check_raw_device(const Options& options) {
  static_cast<void>(interface_of_device(options));
  if (!Descriptor(socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0)))
    throw lacks_raw_capability(options.device.value_or("any interface"));
}

// Neither a GPU runtime nor libfabric survives a fork once it is in use, so they are tried in a
// child.
void check_device_in_child(const Options& options) {
  const pid_t child = fork();
  if (child == 0) {
    try {
      check_device(options);
      _exit(EXIT_SUCCESS);
    } catch (const Error& problem) {
      complain("perftest", problem.what(), problem.fix());
      _exit(EXIT_FAILURE);
    }
  }
  if (int status = 0; child < 0 || waitpid(child, &status, 0) != child || status != 0)
    throw Error(options.uses_gpu() ? "no test could use that GPU"
                                   : "no test could use that device");
}

}  // namespace

void serve(const Invocation& invocation) {
  ServicePlan plan = plan_service(invocation);
  if (plan.options.device_count() > 1)
    throw Error("'perftest serve' takes one device", {},
                "start one on each, with its own --port (-p)");
  // If SIGCHLD is ignored, a child leaves no exit status.
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));

  if (plan.serves_frames) check_raw_device(plan.options_for({.raw = true}));
  // A server for frames may have no RDMA device at all.
  const auto& device = plan.options.device;
  const bool is_for_frames_alone =
      plan.serves_frames && (!device || find_interface(interface_in(*device)));
  if (plan.options.uses_gpu() || plan.options.uses_fabric)
    check_device_in_child(plan.options);
  else if (!is_for_frames_alone)
    check_device(plan.options);
  Service(std::move(plan)).run();
}

}  // namespace perftest
