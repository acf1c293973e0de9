#include "base/disk.h"

#include <algorithm>
#include <system_error>

#include "base/file.h"
#include "base/file_status.h"

namespace candor {

namespace fs = std::filesystem;

NoLinks::NoLinks(const fs::path& link)
    : Error(fmt::format("the file system of {} has no {} links", link.parent_path().string(),
                        this_platform == Platform::windows ? "hard" : "symbolic")) {}

void make_folder(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) throw file_error("create the folder", path, error);
}

std::vector<fs::path> list_folder(const fs::path& path) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator item(path, error); !error && item != fs::directory_iterator(); item.increment(error)) {
    paths.push_back(item->path());
  }
  if (error && error != std::errc::no_such_file_or_directory && error != std::errc::not_a_directory)
    throw file_error("list", path, error);
  std::sort(paths.begin(), paths.end());
  return paths;
}

std::optional<std::uint64_t> file_bytes(const fs::path& path) {
  const auto status = file_status(path);
  if (!status) return std::nullopt;
  return status->bytes;
}

std::string file_stamp(const fs::path& path) {
  const auto status = file_status(path);
  if (!status) return {};
  return fmt::format("{}@{}.{:09}", status->bytes, status->modified_s, status->modified_ns);
}

std::optional<std::int64_t> modified_at_s(const fs::path& path) {
  const auto status = file_status(path);
  if (!status) return std::nullopt;
  return status->modified_s;
}

}  // namespace candor
