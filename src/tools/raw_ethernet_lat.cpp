#include "commands/test/test_command.h"

int main(int argc, char** argv) {
  using namespace perftest;
  return test_command({.verb = Verb::send, .metric = Metric::latency, .raw = true}, argc, argv);
}
