#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/open_file.h"

// Folders, links, free space and files that grow. Every failure is an Error that names the path.
namespace candor {

// Creates the folder and its parents.
void make_folder(const std::filesystem::path& path);
// Sorted by name. A folder that does not exist is empty.
std::vector<std::filesystem::path> list_folder(const std::filesystem::path& path);
void move_file(const std::filesystem::path& from, const std::filesystem::path& to);
// Removes a file or a link, if it is there, and returns the bytes that this frees.
std::uint64_t remove_file(const std::filesystem::path& path);
void remove_folder_if_empty(const std::filesystem::path& path);

// Lengthens a file with zeros that take no space.
void extend_with_hole(const std::filesystem::path& path, std::uint64_t bytes);

class NoLinks : public Error {
 public:
  explicit NoLinks(const std::filesystem::path& link);
};
// A relative `target` starts from the link's folder. The link is symbolic, but on Windows, where that takes a
// privilege, it is a hard one. Throws NoLinks if the file system has none.
void make_link(const std::filesystem::path& target, const std::filesystem::path& link);
// The name of the file in `folder` that `path` is a link to. Empty if it is no such link.
std::string linked_name(const std::filesystem::path& path, const std::filesystem::path& folder);

// Nothing unless `path` is, or links to, a regular file.
std::optional<std::uint64_t> file_bytes(const std::filesystem::path& path);
// A text that changes when the file is written or replaced, but not when it is moved. Empty if there is no such file.
std::string file_stamp(const std::filesystem::path& path);
// Since 1970.
std::optional<std::int64_t> modified_at_s(const std::filesystem::path& path);

struct DiskSpace {
  std::uint64_t disk;  // Equal for folders on one file system.
  std::uint64_t free_bytes;
};
// Nothing if the file system does not say.
std::optional<DiskSpace> disk_space(const std::filesystem::path& folder);

// A file that is only ever added to, by one run after another.
class GrowingFile {
 public:
  explicit GrowingFile(const std::filesystem::path& path) : file_(path, OpenFile::For::appending) {}

  void append(std::span<const std::byte> bytes) { file_.write(bytes); }
  // Returns once everything is on the disk.
  void flush() { file_.flush(); }

 private:
  OpenFile file_;
};

}  // namespace candor
