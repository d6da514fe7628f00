// The input is received frames, each after a byte that gives its length.
#include "unit/frames.h"

#include <cstdlib>
#include <fstream>

#include "backend/frames/rx_state.h"
#include "backend/verbs/devices/packet/rule_table.h"
#include "packet/rule.h"

namespace perftest {
namespace {

constexpr std::uint32_t flows = 4;
constexpr std::uint32_t frame_bytes = 100;

RawPlan receiving_plan() { return server_plan("-s 100 --flows 4"); }

void write_seeds(const std::string& folder) {
  int number = 0;
  for (const char* more : {"", "--tcp", "--vlan_en", "--raw_ipv6 -j 2001:db8::1 -J 2001:db8::2"}) {
    std::ofstream seed(folder + '/' + std::to_string(++number));
    for (std::uint8_t sequence = 0; sequence < 8; ++sequence) {
      const Tag tag{.sequence = sequence, .flows = flows, .burst = 1, .frames_left = 7 - sequence};
      const Frame frame =
          frame_of(client_plan(std::string("-s 100 --flows 4 ") + more), sequence % flows, tag);
      seed << static_cast<char>(frame.size()) << std::string(frame.begin(), frame.end());
    }
  }
}

void receive(ConstBytes input) {
  static const RawPlan plan = receiving_plan();
  packet::RuleTable table;
  static_cast<void>(table.add(
      packet::RuleTable::pattern_of(rule_for_flow({.own = plan.headers}, 0).attributes()).value(),
      nullptr));
  RxState rx_state({.flow_schedule = plan.flow_schedule,
                    .has_ports = true,
                    .size_bytes = frame_bytes,
                    .frames = 8});
  constexpr std::size_t header_bytes = 14;  // no device delivers less
  while (!input.empty() && input.front() < input.size() && input.front() >= header_bytes) {
    Frame frame(input.begin() + 1, input.begin() + 1 + input.front());
    input = input.subspan(1 + frame.size());
    const auto size = static_cast<std::uint32_t>(frame.size() + 4);
    static_cast<void>(table.match(frame, std::nullopt));
    static_cast<void>(rx_state.admit(classify(frame, size,
                                              {.own = plan.headers,
                                               .flows = flows,
                                               .smallest_size = frame_bytes,
                                               .largest_size = frame_bytes}),
                                     size));
    reflect(frame, Reflection::ports);
  }
  rx_state.give_up();
  static_cast<void>(rx_state.lost());
  static_cast<void>(rx_state.flows());
}

}  // namespace
}  // namespace perftest

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  if (const char* folder = std::getenv("SEEDS")) perftest::write_seeds(folder);
  return 0;
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    perftest::receive({data, size});
  } catch (const perftest::Error&) {
    return 0;  // anything else is a fault
  }
  return 0;
}
