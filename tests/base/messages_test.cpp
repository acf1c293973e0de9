#include <gtest/gtest.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/log.h"
#include "base/strings.h"
#include "base/units.h"

namespace candor {
namespace {

TEST(Error, IndentsTheRemedyAndKeepsItUnderASubject) {
  EXPECT_STREQ(Error("too big").what(), "too big");
  const Error error = Error("too big", "-c 512\n-ngl 0").about("model.gguf");
  EXPECT_STREQ(error.what(), "model.gguf: too big\n  -c 512\n  -ngl 0");
  EXPECT_EQ(error.cause(), "model.gguf: too big");
  EXPECT_EQ(error.remedy(), "-c 512\n-ngl 0");
}

TEST(Quote, EscapesWhatATerminalWouldObeyAndCutsLongText) {
  const std::string filler(99, 'a');
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", R"("")"},
      {"naïve 模型 {}", R"("naïve 模型 {}")"},
      {"a\"b\\\r\n", R"("a\"b\\\r\n")"},
      {std::string("\x1b[2J\0", 5), R"("\x1b[2J\x00")"},
      {"\xff", R"("\xff")"},
      {filler + "b", '"' + filler + "b\""},
      {filler + "bc", '"' + filler + "b\"..."},
      {filler + "模", '"' + filler + R"(\xe6"...)"},
  };
  for (const auto& [text, quoted] : cases) EXPECT_EQ(quote(text), quoted);
}

TEST(Log, QuietHidesNeitherNoticesNorErrors) {
  using log::Verbosity;
  for (const auto& [verbosity, shown] :
       {std::pair{Verbosity::quiet, ""}, {Verbosity::verbose, "detail\ninfo {}\n"}, {Verbosity::normal, "info {}\n"}}) {
    log::set_verbosity(verbosity);
    testing::internal::CaptureStderr();
    log::detail("detail");
    log::info("info {}");
    log::notice("changed");
    log::error("failed");
    EXPECT_EQ(testing::internal::GetCapturedStderr(), std::string(shown) + "notice: changed\nerror: failed\n");
  }
}

TEST(FormatBytes, ChoosesTheUnit) {
  const std::vector<std::pair<std::uint64_t, std::string>> cases = {
      {0, "0 bytes"},
      {1, "1 byte"},
      {1023, "1023 bytes"},
      {KiB, "1 KiB"},
      {258 * MiB, "258 MiB"},
      {GiB, "1.0 GiB"},
      {23 * GiB + 200 * MiB, "23.2 GiB"},
  };
  for (const auto& [bytes, text] : cases) EXPECT_EQ(format_bytes(bytes), text);
}

TEST(Strings, TouchOnlyAscii) {
  EXPECT_EQ(to_lower("@AZ[`az{É_4"), "@az[`az{É_4");
  EXPECT_EQ(to_upper("@AZ[`az{é_4"), "@AZ[`AZ{é_4");
  EXPECT_TRUE(equal_ignoring_case("Vulkan0", "VULKAN0"));
  EXPECT_FALSE(equal_ignoring_case("vulkan", "vulkan0"));
  EXPECT_EQ(trim("\t a b\r\n"), "a b");
  EXPECT_EQ(trim(" \n"), "");
  EXPECT_EQ(split("a,,b,", ','), (std::vector<std::string_view>{"a", "", "b", ""}));
  EXPECT_EQ(join({"a", "", "b"}, ", "), "a, , b");
}

static_assert(divide_up(0U, 8) == 0 && divide_up(8U, 8) == 1 && divide_up(9U, 8) == 2);
static_assert(divide_up(~0U, 2) == 1U << 31, "no overflow on the way");
static_assert(round_up(33U, 32) == 64);

}  // namespace
}  // namespace candor
