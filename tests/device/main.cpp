#include <span>
#include <string_view>

#include "device/end.h"

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  perftest::DeviceNames& names = perftest::device_names();
  for (const std::string_view argument : std::span(argv, static_cast<std::size_t>(argc))) {
    const auto value = argument.substr(argument.find('=') + 1);
    if (argument.starts_with("--device=")) names.own = value;
    if (argument.starts_with("--peer-device=")) names.peer = value;
  }
  if (names.own != "soft0" && GTEST_FLAG_GET(filter) == "*") GTEST_FLAG_SET(filter, "-Soft0.*");
  return RUN_ALL_TESTS();
}
