#include "commands/test/test_command.h"

int main(int argc, char** argv) {
  using namespace perftest;
  return test_command({.verb = Verb::read, .metric = Metric::latency}, argc, argv);
}
