#include <gmock/gmock.h>

#include <cstdlib>

int main(int argc, char** argv) {
  // The properties see the same cases every time, unless RC_PARAMS says otherwise.
  setenv("RC_PARAMS", "seed=1", 0);  // NOLINT(concurrency-mt-unsafe): no thread has started
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
