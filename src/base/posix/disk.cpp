#include "base/disk.h"

#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cerrno>

#include "base/file.h"
#include "base/file_status.h"

namespace candor {

namespace fs = std::filesystem;

std::optional<FileStatus> file_status(const fs::path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
#ifdef __APPLE__
  const timespec modified = status.st_mtimespec;
#else
  const timespec modified = status.st_mtim;
#endif
  return FileStatus{static_cast<std::uint64_t>(status.st_size), modified.tv_sec, modified.tv_nsec};
}

void move_file(const fs::path& from, const fs::path& to) {
  if (rename(from.c_str(), to.c_str()) != 0) throw file_error("write", to, errno);
}

std::uint64_t remove_file(const fs::path& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0 || unlink(path.c_str()) != 0) {
    if (errno == ENOENT) return 0;
    throw file_error("remove", path, errno);
  }
  return S_ISREG(status.st_mode) && status.st_nlink == 1 ? status.st_size : 0;
}

void remove_folder_if_empty(const fs::path& path) { rmdir(path.c_str()); }

void extend_with_hole(const fs::path& path, std::uint64_t bytes) {
  if (truncate(path.c_str(), static_cast<off_t>(bytes)) != 0) throw file_error("extend", path, errno);
}

void make_link(const fs::path& target, const fs::path& link) {
  if (symlink(target.c_str(), link.c_str()) == 0) return;
  if (errno == EPERM || errno == ENOTSUP) throw NoLinks(link);
  throw file_error("create the link", link, errno);
}

std::string linked_name(const fs::path& path, const fs::path& folder) {
  std::error_code ignored;
  const fs::path target = fs::read_symlink(path, ignored);
  return target.parent_path().filename() == folder.filename() ? target.filename().string() : "";
}

std::optional<DiskSpace> disk_space(const fs::path& folder) {
  struct stat status {};
  struct statvfs space {};
  // Some network and FUSE file systems report no blocks at all.
  if (stat(folder.c_str(), &status) != 0 || statvfs(folder.c_str(), &space) != 0 || space.f_blocks == 0) {
    return std::nullopt;
  }
  return DiskSpace{.disk = static_cast<std::uint64_t>(status.st_dev),
                   .free_bytes = std::uint64_t{space.f_bavail} * space.f_frsize};
}

}  // namespace candor
