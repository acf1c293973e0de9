#include "base/file.h"

#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>

#include "base/disk.h"
#include "base/units.h"
#include "support/expect_error.h"
#include "support/files.h"

namespace candor {
namespace {

namespace fs = std::filesystem;

TEST(Files, NeitherADeviceNorAPipeHoldsThemUp) {
  const test::TemporaryFolder folder;
  EXPECT_ERROR(read_file("/dev/zero", MiB), "larger than the limit of 1 MiB");
  ASSERT_EQ(mkfifo((folder.path() / "pipe").c_str(), 0600), 0);
  EXPECT_ERROR(const MappedFile file(folder.path() / "pipe"), "is not a regular file");
}

TEST(MappedFile, KeepsItsBytesWhenTheFileIsReplaced) {
  const test::TemporaryFolder folder;
  const MappedFile file(folder.write("file", "old"));
  folder.write("file", "new");
  EXPECT_EQ(file.bytes()[0], std::byte{'o'});
}

TEST(AtomicFile, AFailureLosesNothingAndLeavesNothing) {
  const test::TemporaryFolder folder;
  const fs::path path = folder.write("full/file", "old");

  // A limit on the size of files stops a write partway, as a full disk does.
  rlimit original{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &original), 0);
  const rlimit small{.rlim_cur = KiB, .rlim_max = original.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &small), 0);
  const auto refused = test::fails_with([&] { write_file(path, std::string(MiB, 'x')); }, "file: File too large");
  setrlimit(RLIMIT_FSIZE, &original);
  std::signal(SIGXFSZ, handler);
  EXPECT_TRUE(refused);

  EXPECT_ERROR(write_file(path.parent_path(), "x"), "full: Is a directory");
  EXPECT_EQ(read_file(path, KiB), "old");
  EXPECT_EQ(list_folder(folder.path()).size() + list_folder(path.parent_path()).size(), 2U);
}

}  // namespace
}  // namespace candor
