#include "base/processor.h"

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <sched.h>

#include "base/units.h"
#include "support/files.h"

namespace candor {
namespace {

// What /proc/self/cgroup says, and the files below /sys/fs/cgroup.
struct Cgroups {
  std::string membership;
  std::vector<std::pair<std::string, std::string>> files;

  void write_to(const test::TemporaryFolder& root) const {
    root.write("proc/self/cgroup", membership);
    for (const auto& [name, content] : files) root.write("sys/fs/cgroup/" + name, content);
  }
};

// Runs on exactly two of the machine's logical processors.
class UsableCores : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(sched_getaffinity(0, sizeof original_, &original_), 0);
    for (int cpu = 0; cpu < CPU_SETSIZE && cpus_.size() < 2; ++cpu) {
      if (CPU_ISSET(cpu, &original_)) cpus_.push_back(cpu);
    }
    if (cpus_.size() < 2) GTEST_SKIP() << "needs two processors";
    run_on(cpus_);
  }

  void TearDown() override { sched_setaffinity(0, sizeof original_, &original_); }

  const std::vector<int>& cpus() const { return cpus_; }

  static void run_on(const std::vector<int>& cpus) {
    cpu_set_t mask{};
    for (const int cpu : cpus) CPU_SET(cpu, &mask);
    ASSERT_EQ(sched_setaffinity(0, sizeof mask, &mask), 0);
  }

 private:
  cpu_set_t original_{};
  std::vector<int> cpus_;
};

TEST_F(UsableCores, FollowTheAffinityMask) {
  const test::TemporaryFolder root;
  EXPECT_EQ(usable_cores(root.path()), 2U);
  run_on({cpus()[1]});
  EXPECT_EQ(usable_cores(root.path()), 1U);
}

TEST_F(UsableCores, CountTwoThreadsOfACoreOnce) {
  const test::TemporaryFolder root;
  const auto set_siblings = [&](int cpu, const char* list) {
    root.write(fmt::format("sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu), list);
  };
  set_siblings(cpus()[0], "0,8\n");
  set_siblings(cpus()[1], "1,9\n");
  EXPECT_EQ(usable_cores(root.path()), 2U);
  set_siblings(cpus()[1], "0,8\n");
  EXPECT_EQ(usable_cores(root.path()), 1U);
}

TEST_F(UsableCores, StayWithinTheQuota) {
  const auto version_1 = [](const char* quota) {
    return Cgroups{"5:memory:/other\n4:cpu,cpuacct:/a\n",
                   {{"cpu,cpuacct/a/cpu.cfs_quota_us", quota}, {"cpu,cpuacct/a/cpu.cfs_period_us", "100000\n"}}};
  };
  const std::vector<std::tuple<const char*, Cgroups, unsigned>> cases = {
      {"no limit", {"0::/a\n", {{"a/cpu.max", "max 100000\n"}}}, 2},
      {"more than the mask", {"0::/a\n", {{"a/cpu.max", "800000 100000\n"}}}, 2},
      {"rounded down", {"0::/a\n", {{"a/cpu.max", "190000 100000\n"}}}, 1},
      {"less than one", {"0::/a\n", {{"a/cpu.max", "20000 100000\n"}}}, 1},
      {"another period", {"0::/a\n", {{"a/cpu.max", "100000 50000\n"}}}, 2},
      {"an ancestor's", {"0::/a/b\n", {{"a/cpu.max", "100000 100000\n"}, {"a/b/cpu.max", "max 100000\n"}}}, 1},
      {"a sibling's", {"0::/a\n", {{"b/cpu.max", "100000 100000\n"}}}, 2},
      {"a container's", {"0::/\n", {{"cpu.max", "100000 100000\n"}}}, 1},
      {"a colon in the path", {"0::/a:b\n", {{"a:b/cpu.max", "100000 100000\n"}}}, 1},
      {"no period", {"0::/\n", {{"cpu.max", "100000 0\n"}}}, 2},
      {"version 1", version_1("100000\n"), 1},
      {"version 1, no limit", version_1("-1\n"), 2},
  };
  for (const auto& [name, cgroups, cores] : cases) {
    const test::TemporaryFolder root;
    cgroups.write_to(root);
    EXPECT_EQ(usable_cores(root.path()), cores) << name;
  }
}

TEST(AvailableMemory, IsTheLeastThatTheMachineAndItsCgroupsLeave) {
  const std::vector<std::tuple<const char*, Cgroups, std::uint64_t>> cases = {
      {"no cgroup", {}, 8 * GiB},
      {"no limit", {"0::/a\n", {{"a/memory.max", "max\n"}}}, 8 * GiB},
      {"the page cache is free",
       {"0::/a\n", {{"a/memory.max", "5000\n"}, {"a/memory.stat", "anon_thp 7\nanon 1000\nfile 3000\n"}}},
       4000},
      {"an ancestor's", {"0::/a/b\n", {{"a/memory.max", "5000\n"}, {"a/b/memory.max", "9000\n"}}}, 5000},
      {"over the limit", {"0::/\n", {{"memory.max", "5000\n"}, {"memory.stat", "anon 6000\n"}}}, 0},
      {"version 1",
       {"5:memory:/a\n",
        {{"memory/a/memory.limit_in_bytes", "5000\n"}, {"memory/a/memory.stat", "rss 1\ntotal_rss 2000\n"}}},
       3000},
      {"version 1, no limit", {"5:memory:/\n", {{"memory/memory.limit_in_bytes", "9223372036854771712\n"}}}, 8 * GiB},
  };
  for (const auto& [name, cgroups, bytes] : cases) {
    const test::TemporaryFolder root;
    root.write("proc/meminfo", "MemTotal:       16777216 kB\nMemFree:  1024 kB\nMemAvailable:    8388608 kB\n");
    cgroups.write_to(root);
    EXPECT_EQ(available_memory_bytes(root.path()), bytes) << name;
  }
}

TEST(AvailableMemory, IsUnknownRatherThanZeroWithoutMeminfo) {
  EXPECT_EQ(available_memory_bytes(test::TemporaryFolder().path()), std::nullopt);
}

}  // namespace
}  // namespace candor
