#include "base/disk.h"

#include <ctime>

#include "base/file.h"
#include "base/file_lock.h"
#include "base/file_names.h"
#include "base/units.h"
#include "support/expect_error.h"
#include "support/files.h"

namespace candor {
namespace {

namespace fs = std::filesystem;

class Disk : public testing::Test {
 protected:
  test::TemporaryFolder folder;
  fs::path at(const std::string& name) const { return folder.path() / name; }
};

TEST_F(Disk, NamesMayBeLongAndInAnyScript) {
  const std::string name = "Modèle 模型 🙂" + std::string(210, 'x');
  folder.write(name, "text");
  EXPECT_EQ(list_folder(folder.path()).at(0).filename().string(), name);
  EXPECT_EQ(read_file(at(name), KiB), "text");
  EXPECT_TRUE(list_folder(at("absent")).empty());
}

TEST_F(Disk, AStampFollowsAMoveAndChangesWithAWrite) {
  const std::string stamp = file_stamp(folder.write("a", "one"));
  folder.write("b", "other");
  move_file(at("a"), at("b"));
  EXPECT_EQ(file_stamp(at("b")), stamp);
  EXPECT_EQ(file_stamp(at("a")), "");
  for (const std::string_view part : {"\r\n", "\x1a\n"}) GrowingFile(at("b")).append(std::as_bytes(std::span(part)));
  EXPECT_EQ(read_file(at("b"), KiB), "one\r\n\x1a\n");
  EXPECT_NE(file_stamp(at("b")), stamp);
  EXPECT_NEAR(modified_at_s(at("b")).value(), std::time(nullptr), 3600);
  EXPECT_EQ(file_bytes(folder.path()), std::nullopt);
}

TEST_F(Disk, ALinkNamesItsFileAndFreesNothing) {
  folder.write("blobs/same", "text");
  folder.write("blobs/target", "text");
  const fs::path copy = folder.write("snapshot/copy", "text");
  make_link("../blobs/target", at("snapshot/link"));
  EXPECT_EQ(read_file(at("snapshot/link"), KiB), "text");
  EXPECT_EQ(linked_name(at("snapshot/link"), at("blobs")), "target");
  EXPECT_EQ(linked_name(copy, at("blobs")), "");
  EXPECT_EQ(remove_file(at("snapshot/link")), 0U);
  EXPECT_EQ(remove_file(at("blobs/target")), 4U);
  EXPECT_EQ(remove_file(at("blobs/target")), 0U);
}

TEST_F(Disk, AHoleReachesPastFourGibibytes) {
  extend_with_hole(folder.write("file", "head"), 5 * GiB);
  const MappedFile file(at("file"));
  EXPECT_EQ(file.bytes().size(), 5 * GiB);
  EXPECT_EQ(file.bytes().front(), std::byte{'h'});
  EXPECT_EQ(file.bytes().back(), std::byte{0});
  EXPECT_GT(disk_space(folder.path()).value().free_bytes, 0U);
}

TEST_F(Disk, ALockMakesTheNextWaitUntilItIsDropped) {
  int waits = 0;
  std::optional<FileLock> first;
  first.emplace(at("lock"), [&] { ++waits; });
  const FileLock second(at("lock"), [&] {
    if (++waits == 2) first.reset();
  });
  EXPECT_EQ(waits, 2);
}

TEST(FileNames, OnWindowsAvoidDrivesStreamsAndDevices) {
  EXPECT_EQ(to_file_name("host:5000", Platform::windows), "host%3A5000");
  EXPECT_EQ(from_file_name("host%3A5000/a/b", Platform::windows), "host:5000/a/b");
  EXPECT_EQ(to_file_name("host:5000", Platform::macos), "host:5000");
  for (const char* name : {"C:model.gguf", "a.gguf:stream", "NUL", "con.gguf", "Com1 .txt", "name.", "name "}) {
    EXPECT_TRUE(is_reserved_name(name, Platform::windows)) << name;
    EXPECT_FALSE(is_reserved_name(name, Platform::gnu_linux)) << name;
  }
  for (const char* name : {"config.json", "comet.gguf", ".gitattributes"})
    EXPECT_FALSE(is_reserved_name(name, Platform::windows)) << name;
}

}  // namespace
}  // namespace candor
