#include "base/file.h"

#include <array>
#include <functional>
#include <random>
#include <utility>

#include "base/disk.h"
#include "base/units.h"

namespace candor {

namespace fs = std::filesystem;

Error file_error(std::string_view action, const fs::path& path, std::error_code cause) {
  std::string remedy;
  bool is_full = cause == std::errc::no_space_on_device;
#ifdef EDQUOT
  is_full = is_full || cause.value() == EDQUOT;
#endif
  if (is_full) remedy = "free some space on that disk and try again";
  if (cause == std::errc::permission_denied) {
    remedy = "check its owner and permissions, and those of its folder";
    if (this_platform == Platform::windows)
      remedy += "\nWindows changes no file that is in use; `candor stop` unloads a model";
  }
  return Error(fmt::format("cannot {} {}: {}", action, path.string(), cause.message()), remedy);
}

Error file_error(std::string_view action, const fs::path& path, int error_number) {
  return file_error(action, path, std::error_code(error_number, std::generic_category()));
}

std::string read_file(const fs::path& path, std::uint64_t limit_bytes) {
  const OpenFile file(path, OpenFile::For::reading);
  std::string content;
  std::array<char, 64 * KiB> buffer{};
  while (const std::size_t count = file.read(buffer)) {
    if (content.size() + count > limit_bytes) {
      throw Error(fmt::format("{} is larger than the limit of {}", path.string(), format_bytes(limit_bytes)));
    }
    content.append(buffer.data(), count);
  }
  return content;
}

void write_file(const fs::path& path, std::string_view content) {
  AtomicFile file(path);
  file.write(std::as_bytes(std::span(content)));
  file.commit();
}

MappedFile::MappedFile(const fs::path& path) : bytes_(OpenFile(path, OpenFile::For::mapping).map()) {}

MappedFile::MappedFile(MappedFile&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}

MappedFile& MappedFile::operator=(MappedFile&& other) noexcept {
  std::swap(bytes_, other.bytes_);
  return *this;
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) OpenFile::unmap(bytes_);
}

void MappedFile::release(std::span<const std::byte> range) const {
  const std::less<> before;
  if (before(range.data(), bytes_.data()) || before(bytes_.data() + bytes_.size(), range.data() + range.size())) return;
  OpenFile::drop_pages(range);
}

AtomicFile::AtomicFile(fs::path path)
    : path_(std::move(path)),
      temporary_(fmt::format("{}.{:08x}.partial", path_.string(), std::random_device()())),
      file_(std::in_place, temporary_, OpenFile::For::creating, path_) {}

AtomicFile::~AtomicFile() {
  file_.reset();
  if (std::error_code ignored; !is_committed_) fs::remove(temporary_, ignored);
}

void AtomicFile::write(std::span<const std::byte> bytes) { file_->write(bytes); }

void AtomicFile::commit() {
  file_->flush();
  file_.reset();  // A reader on Windows may refuse a file that is open for writing.
  move_file(temporary_, path_);
  is_committed_ = true;
}

}  // namespace candor
