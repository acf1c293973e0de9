#include "base/file.h"

#include <algorithm>
#include <cerrno>

#include "base/host_memory.h"
#include "base/units.h"
#include "support/expect_error.h"
#include "support/files.h"

namespace candor {
namespace {

namespace fs = std::filesystem;

std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

std::ptrdiff_t entries(const fs::path& folder) { return std::distance(fs::directory_iterator(folder), {}); }

TEST(ReadFile, ReturnsEveryByteUpToTheLimit) {
  const test::TemporaryFolder folder;
  for (const std::size_t size : {0, 1, 65536, 200001}) {
    std::string content(size, '\0');
    for (std::size_t i = 0; i < size; ++i) content[i] = static_cast<char>(i % 251);
    EXPECT_TRUE(read_file(folder.write("file", content), size) == content) << size;
  }
  EXPECT_ERROR(read_file(folder.path() / "file", 200000), "file is larger than the limit of 195 KiB");
}

TEST(Files, ErrorsNameThePathAndTheCause) {
  const test::TemporaryFolder folder;
  EXPECT_ERROR(read_file(folder.path() / "absent", 1), "absent: No such file or directory");
  EXPECT_ERROR(read_file(folder.path(), 1), "Is a directory");
  EXPECT_ERROR(write_file(folder.path() / "absent/file", ""), "absent/file: No such file or directory");
  EXPECT_ERROR(const MappedFile file(folder.path()), "is not a regular file");
  EXPECT_ERROR(throw file_error("write", "model.gguf", ENOSPC), "No space left on device\n  free some space");
}

TEST(MappedFile, KeepsItsBytesThroughMovesAndReleases) {
  const test::TemporaryFolder folder;
  const std::string content = std::string(10000, 'a') + "end";
  MappedFile first(folder.write("file", content));
  const std::byte* address = first.bytes().data();

  MappedFile second(folder.write("empty", ""));
  EXPECT_TRUE(second.bytes().empty());
  second = std::move(first);
  const MappedFile third(std::move(second));
  third.release(third.bytes().subspan(5000, 5003));
  EXPECT_EQ(third.bytes().data(), address);
  EXPECT_TRUE(as_text(third.bytes()) == content);
}

TEST(MappedFile, ReleaseLeavesOtherMemoryAlone) {
  const test::TemporaryFolder folder;
  const MappedFile file(folder.write("file", "text"));
  const HostMemory memory(MiB, HostMemory::Pages::normal);
  std::fill_n(memory.data(), MiB, std::byte{1});
  file.release({memory.data(), MiB});
  EXPECT_EQ(std::count(memory.data(), memory.data() + MiB, std::byte{1}), std::ptrdiff_t{MiB});
}

TEST(AtomicFile, ChangesNothingUntilCommitted) {
  const test::TemporaryFolder folder;
  const fs::path path = folder.write("file", "old");
  for (const bool commit : {false, true}) {
    {
      AtomicFile file(path);
      for (const std::string_view part : {"n", "", "ew"}) file.write(std::as_bytes(std::span(part)));
      EXPECT_EQ(read_file(path, KiB), "old");
      if (commit) file.commit();
    }
    EXPECT_EQ(read_file(path, KiB), commit ? "new" : "old");
    EXPECT_EQ(entries(folder.path()), 1);
  }
}

TEST(AtomicFile, OfTwoWritersTheLastWinsWhole) {
  const test::TemporaryFolder folder;
  const fs::path path = folder.path() / "file";
  AtomicFile slow(path);
  slow.write(std::as_bytes(std::span(std::string_view("slow"))));
  write_file(path, "quick and longer");
  slow.commit();
  EXPECT_EQ(read_file(path, KiB), "slow");
}

TEST(HostMemory, IsZeroedAlignedAndRefusedWhenAbsurd) {
  for (const auto pages : {HostMemory::Pages::normal, HostMemory::Pages::huge}) {
    const std::size_t bytes = MiB + 1;
    const HostMemory memory(bytes, pages);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(memory.data()) % (4 * KiB), 0U);
    EXPECT_EQ(std::count(memory.data(), memory.data() + bytes, std::byte{0}), std::ptrdiff_t{bytes});
    for (const std::size_t absurd : {std::size_t{1} << 60, ~std::size_t{0}}) {
      EXPECT_ERROR(const HostMemory refused(absurd, pages), "cannot allocate");
    }
  }
}

}  // namespace
}  // namespace candor
