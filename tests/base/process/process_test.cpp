// The program is its own child: its first argument says what to be.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "base/child_process.h"
#include "base/command_output.h"
#include "base/console.h"
#include "base/library.h"
#include "base/network.h"
#include "base/processor.h"
#include "base/units.h"

namespace candor {
namespace {

using namespace std::chrono_literals;

int act(const std::string& role, const std::vector<std::string>& words) {
  if (role == "print" || role == "print-and-hang") {
    for (const std::string& word : words) console::print(word + "|");
    if (role != "print") std::this_thread::sleep_for(1h);
    return words.empty() ? 1 : 0;
  }
  Channel parent = Channel::to_parent();
  if (role == "hang") std::this_thread::sleep_for(1h);
  if (role == "abort") std::abort();
  while (const auto message = parent.receive()) parent.send(*message);
  parent.send("after the end");
  return 7;
}

TEST(ChildProcess, CarriesWholeMessagesBothWaysAtOnce) {
  ChildProcess child({"echo"});
  Channel& channel = child.channel();
  EXPECT_FALSE(channel.wait(50ms));
  const std::vector<std::string> messages = {"", "a\r\n\x1a", std::string(5 * MiB, 'x'), std::string(3 * MiB, 'y')};
  std::jthread sender([&] {
    for (const std::string& message : messages) channel.send(message);
  });
  for (const std::string& message : messages) EXPECT_TRUE(channel.wait(60s) && channel.receive() == message);
  sender.join();
  EXPECT_GT(child.private_bytes(), 0U);
  channel.end_sending();
  EXPECT_EQ(channel.receive(), "after the end");
  EXPECT_TRUE(channel.wait(60s));
  EXPECT_EQ(channel.receive(), std::nullopt);
  EXPECT_EQ(child.finish(60s), "exited with status 7");
  EXPECT_FALSE(child.has_failed());
}

TEST(ChildProcess, HasFailedIfItHangsOrAborts) {
  for (const auto& [role, patience] : {std::pair{"hang", 0s}, {"abort", 60s}}) {
    ChildProcess child({role});
    child.finish(patience);
    EXPECT_TRUE(child.has_failed()) << role;
    child.channel().send("dropped");
    EXPECT_EQ(child.channel().receive(), std::nullopt);
  }
}

TEST(CommandOutput, PassesWordsAsTheyAre) {
  const std::string self = program_path().string();
  const CommandOutput output =
      command_output({self, "print", "a b", "", R"(\"c\" \\)", "%PATH% * $HOME", "模型"}, 60s, KiB);
  EXPECT_EQ(output.text, R"(a b||\"c\" \\|%PATH% * $HOME|模型|)");
  EXPECT_TRUE(output.whole);
  EXPECT_FALSE(command_output({self, "print"}, 60s, KiB).whole);
  EXPECT_FALSE(command_output({self, "echo"}, 60s, KiB).whole);  // It has no channel.
  EXPECT_FALSE(command_output({"candor-has-no-such-program"}, 60s, KiB).whole);
  const CommandOutput cut = command_output({self, "print-and-hang", "long"}, 60s, 2);
  EXPECT_EQ(std::pair(cut.text, cut.whole), std::pair(std::string("long|"), false));
}

TEST(Process, KnowsItsMachine) {
  EXPECT_GE(std::thread::hardware_concurrency(), usable_cores());
  EXPECT_GT(available_memory_bytes(), 0U);
  EXPECT_GT(total_memory_bytes(), available_memory_bytes());
  EXPECT_NE(program_stamp(), "");
  EXPECT_NE(network::host_name(), "");
  EXPECT_GT(std::ranges::count(network::own_addresses(), std::string({127, 0, 0, 1})), 0);
  EXPECT_FALSE(Library::open("candor-has-no-such-library"));
  const std::string last = Library::loaded_paths().back();
  EXPECT_EQ(Library::open(last).value().path(), last);
}

}  // namespace
}  // namespace candor

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  if (argc == 1) return RUN_ALL_TESTS();
  try {
    return candor::act(argv[1], {argv + 2, argv + argc});
  } catch (const std::exception&) {
    return 1;
  }
}
