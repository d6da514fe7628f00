#include "commands/serve/served_test.h"

#include <fmt/format.h>

#include <cstdlib>

#include "run/frame_meeting.h"

namespace perftest {
namespace {

// A test may last for the whole time limit, so its set-up gets extra time.
constexpr std::chrono::seconds set_up_allowance(2);

class Summary final : public Observer {
 public:
  void agreed(const Plan& plan) override {
    const Workload& workload = plan.measured().workload;
    text += fmt::format(" {} size={} qps={}", name_in(transport_names, workload.transport),
                        workload.all_sizes ? "all" : std::to_string(workload.largest_size()),
                        workload.qps);
  }

  std::string text = "unknown";
};

Test test_wanted_by(ControlProtocol& client, const ServicePlan& service) {
  const auto tool = client.tool_wanted();
  if (!tool) throw Error("an upstream perftest client does not say which test it wants");
  const auto test = test_named(*tool);
  if (test && test->moves_frames() && !service.serves_frames)
    throw Error("this server does not run raw Ethernet tests", {}, "start it with --raw");
  if (!test || test->metric == Metric::rule_rate)
    throw Error(fmt::format("this server has no test '{}'", printable(*tool, longest_shown)));
  return *test;
}

}  // namespace

void serve_test(PendingClient client, const ServicePlan& service, Descriptor signals,
                const std::function<void(const std::string&)>& tell) {
  Summary summary;
  const auto fail = [&](const std::exception& problem) {
    tell(fmt::format("{}: failed: {}", summary.text, problem.what()));
    return EXIT_FAILURE;
  };
  Watchdog watchdog(std::move(signals));
  const Duration longest = service.server_limits.duration;
  watchdog.give_up_at(
      steady_now() + longest + set_up_allowance,
      Error("the test outlasted the " + show_seconds(longest) + " that this server allows", {},
            "ask for less, or raise its --max-duration"));
  watchdog.set_last_resort(fail);
  ControlProtocol* peer = nullptr;
  try {
    peer = &watchdog.watch(
        answer_client(std::move(client.channel), client.greeting,
                      watchdog.control_context(Side::server, service.control.timeout)));
    const Options options = service.options_for(test_wanted_by(*peer, service));
    summary.text = options.test.tool();
    if (options.test.raw)
      find_path_and_run(options, interface_of_device(options), *peer, watchdog, summary);
    else
      open_and_run(options, Side::server, std::nullopt, *peer, watchdog, summary);
    tell(summary.text + ": complete");
  } catch (const std::exception& problem) {
    if (peer != nullptr) peer->abort(as_error(problem));
    fail(problem);
  }
}

}  // namespace perftest
