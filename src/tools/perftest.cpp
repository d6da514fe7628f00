#include "commands/perftest_command.h"

int main(int argc, char** argv) { return perftest::perftest_command(argc, argv); }
