
#include "options/features/features.h"

namespace perftest {

namespace {

using namespace tools;

constexpr std::uint32_t most_retries = 7;

void check_peer(const Options& options) {
  refuse_if(options.loopback && options.host,
            "--loopback runs both ends here, so it takes no host");
  refuse_both(options.loopback && options.cm_control && !options.cm_queues, "--comm_rdma_cm (-z)",
              "--loopback", "its two ends share a socket pair");
  refuse_both(options.reversed && options.cm_queues && options.transport == Transport::ud &&
                  !options.test.is_latency() && !options.bidirectional,
              "--reversed", "--rdma_cm (-R) on UD",
              "rdma_cm gives only the client an address to send to");
}

void plan_peer(const Planning& planning) {
  const Options& options = planning.options;
  Path& path = planning.stream.path;
  path.connects_through_cm = options.cm_queues;
  path.retry_count =
      static_cast<std::uint8_t>(std::min(options.retry_count.value_or(most_retries), most_retries));
  if (!planning.is_measured()) return;

  planning.note(options.retry_count > most_retries, "--retry_count becomes 7, the most");
  note_no_effect(planning, !options.test.raw && options.retry_count && !options.control_over_cm(),
                 "--retry_count", "without -R or -z");
  if (options.test.raw && !options.finds_frame_path()) {
    planning.note(options.host.has_value(), "the host is ignored, as frames go by their addresses");
    note_no_effect(planning,
                   options.role && options.test.moves_frames() &&
                       (options.tcp_port || options.source_address || options.ipv6_control),
                   "what --port (-p), --bind_source_ip or --ipv6-addr says",
                   "with --client or --server, which use no control connection");
  }
  planning.plan.control = {
      .host = options.host,
      .loopback = options.loopback,
      .tcp_port = options.tcp_port.value_or(defaults::tcp_port),
      .timeout = options.timeout.value_or(defaults::timeout),
      .source = options.source_address,
      .ipv6 = options.ipv6_control,
      // On irdma, an rdma_cm listener gets only clients of its own address family.
      .also_ipv6 = options.prefers_ipv6_gid && !options.control_over_cm(),
      .over_cm = options.control_over_cm(),
      .connectionless = options.connectionless,
      .wait_before_release = options.wait_before_release.value_or(Duration::zero())};
}

// A transfer may be as slow as 1 MiB/s before we call it stuck, unless --timeout says otherwise.
Duration progress_timeout(const Options& options, const StreamPlan& stream,
                          std::size_t size_index) {
  if (options.timeout) return *options.timeout;
  constexpr double longest_seconds = 1e9;
  const Workload& workload = stream.workload;
  const double messages =
      workload.test.is_latency() ? 2 : double{1} * stream.queues.send_depth * workload.qps;
  const std::chrono::duration<double> transfer(
      stream.raw ? 0 : std::min(messages * workload.sizes[size_index] / mebibyte, longest_seconds));
  const Duration pause =
      stream.paces.empty()
          ? stream.longest_pause(size_index)
          : workload.think_time + stream.paces[size_index].longest_pause() *
                                      std::min(stream.queues.cq_moderation[size_index], 2U);
  return defaults::timeout + std::chrono::floor<std::chrono::seconds>(transfer) + pause;
}

void finish_peer(const Planning& planning) {
  for (std::size_t index = 0; index < planning.stream.workload.sizes.size(); ++index)
    planning.stream.progress_timeouts.push_back(
        progress_timeout(planning.options, planning.stream, index));
}

}  // namespace

// clang-format off
Feature peer_feature() {
  return {.title = "Peer", .options = {
    {.name = "loopback", .value = flag(&Options::loopback),
     .setting = {"control.loopback", &Control::loopback, incidental},
     .help = "Run both ends on this machine, on different cores, and print the client's result",
     .raw_help = "Run both ends on this machine, with made-up addresses. With -d soft0, use a private veth pair"},
    {.name = "port", .letter = 'p', .value = integer(&Options::tcp_port, {1, 65535}),
     .fallback = always<defaults::tcp_port>, .tools = traffic, .elsewhere = Elsewhere::noted,
     .setting = {"control.tcp_port", &Control::tcp_port, incidental},
     .help = "TCP port of the control connection"},
    {.name = "timeout", .value = seconds(&Options::timeout, std::chrono::milliseconds(100)),
     .fallback = always<defaults::timeout.count()>,
     .setting = {"control.timeout_seconds", &Control::timeout, incidental},
     .help = "Give up after this long without progress, or without reaching the server"},
    {.name = "peer-dev", .value = text(&Options::peer_device, "device"), .tools = traffic,
     .level = Level::real_kernel, .needs = "loopback",
     .help = "With --loopback, the device of the other end (default: the same)"},
    {.name = "bind_source_ip", .value = text(&Options::source_address, "address"), .tools = traffic,
     .elsewhere = Elsewhere::noted,
     .setting = {"control.source", &Control::source, incidental},
     .help = "Connect from this address, or listen on it"},
    {.name = "ipv6-addr", .value = flag(&Options::ipv6_control), .tools = traffic,
     .elsewhere = Elsewhere::noted,
     .setting = {"control.ipv6", &Control::ipv6, incidental},
     .help = "Look the host up, or listen, over IPv6"},
    {.name = "reversed", .value = flag(&Options::reversed), .tools = traffic,
     .elsewhere = Elsewhere::noted, .scope = Scope::shared,
     .help = "Make the server send and the client receive",
     .raw_help = "In raw_ethernet_bw, make the server send. With --server or --client, swap the two"},
    {.name = "comm_rdma_cm", .letter = 'z', .value = flag(&Options::cm_control), .tools = verbs,
     .api = Api::verbs,
     .level = Level::real_kernel,
     .setting = {"control.rdma_cm", &Control::over_cm, incidental},
     .help = "Carry the control connection over rdma_cm. Give it on both sides"},
    {.name = "rdma_cm", .letter = 'R', .value = flag(&Options::cm_queues), .tools = verbs,
     .api = Api::verbs,
     .scope = Scope::matched, .level = Level::real_kernel,
     .setting = {"path.rdma_cm", &Path::connects_through_cm},
     .help = "Connect the queue pairs through rdma_cm too, as iWARP needs. Give it on both sides"},
    {.name = "retry_count", .value = integer(&Options::retry_count, {0, int_max}),
     .fallback = always<most_retries>, .tools = verbs, .elsewhere = Elsewhere::noted,
     .api = Api::verbs,
     .level = Level::real_kernel,
     .setting = {"path.retry_count", &Path::retry_count},
     .help = "Retries of rdma_cm's connections"},
    {.name = "wait_destroy", .value = seconds(&Options::wait_before_release, Duration::zero()),
     .help = "After the run, keep the queue pairs for this long"},
  }, .settings = {
    {"control.host", &Control::host, incidental},
  }, .check = check_peer, .plan = plan_peer, .finish = finish_peer};
}
// clang-format on

}  // namespace perftest
