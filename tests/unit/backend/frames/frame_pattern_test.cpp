#include "backend/frames/frame_pattern.h"

#include "unit/support.h"

namespace perftest {
namespace {

TEST(FramePattern, ChangesWithEveryBitOfTheTagThatMeansSomething) {
  const Tag sent{.sequence = 99, .flows = 4, .burst = 2, .kind = StreamKind::paced};
  const auto content_for = [](const Tag& tag) {
    std::array<std::byte, 8> content{};
    frame_pattern(tag).fill(content.data(), content.size());
    return content;
  };
  for (unsigned bit = 0; bit < 8 * Tag::bytes; ++bit) {
    std::array<std::uint8_t, Tag::bytes> bytes{};
    write_tag(bytes, sent, true);
    bytes.at(bit / 8) ^= static_cast<std::uint8_t>(1U << (bit % 8));
    const auto seen = read_tag(bytes);
    EXPECT_TRUE(!seen || seen == sent || content_for(*seen) != content_for(sent)) << bit;
  }
}

}  // namespace
}  // namespace perftest
