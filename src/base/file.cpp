#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <functional>
#include <random>
#include <system_error>
#include <utility>

#include "base/units.h"

namespace candor {
namespace {

namespace fs = std::filesystem;

struct OpenFile {
  OpenFile(const fs::path& path, int flags) : descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | flags)) {
    if (descriptor < 0) throw file_error("open", path, errno);
  }
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() { close(descriptor); }

  int descriptor;
};

}  // namespace

Error file_error(std::string_view action, const fs::path& path, int error_number) {
  std::string remedy;
  if (error_number == ENOSPC || error_number == EDQUOT) remedy = "free some space on that disk and try again";
  if (error_number == EACCES) remedy = "check its owner and permissions, and those of its folder";
  return Error(fmt::format("cannot {} {}: {}", action, path.string(), std::generic_category().message(error_number)),
               remedy);
}

std::string read_file(const fs::path& path, std::uint64_t limit_bytes) {
  const OpenFile file(path, 0);
  std::string content;
  std::array<char, 64 * KiB> buffer{};
  while (const ssize_t count = read(file.descriptor, buffer.data(), buffer.size())) {
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw file_error("read", path, errno);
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

MappedFile::MappedFile(const fs::path& path) {
  const OpenFile file(path, O_NONBLOCK);  // Opening a pipe must not wait for a writer.
  struct stat status {};
  if (fstat(file.descriptor, &status) != 0) throw file_error("inspect", path, errno);
  if (!S_ISREG(status.st_mode)) throw Error(fmt::format("{} is not a regular file", path.string()));
  if (status.st_size == 0) return;
  const auto size = static_cast<std::size_t>(status.st_size);
  void* address = mmap(nullptr, size, PROT_READ, MAP_SHARED, file.descriptor, 0);
  if (address == MAP_FAILED) throw file_error("map", path, errno);
  bytes_ = {static_cast<const std::byte*>(address), size};
}

MappedFile::MappedFile(MappedFile&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}

MappedFile& MappedFile::operator=(MappedFile&& other) noexcept {
  std::swap(bytes_, other.bytes_);
  return *this;
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
}

void MappedFile::release(std::span<const std::byte> range) const {
  const std::less<> before;
  if (before(range.data(), bytes_.data()) || before(bytes_.data() + bytes_.size(), range.data() + range.size())) return;
  const std::size_t into_page = (range.data() - bytes_.data()) % sysconf(_SC_PAGESIZE);
  madvise(const_cast<std::byte*>(range.data() - into_page), range.size() + into_page, MADV_DONTNEED);
}

AtomicFile::AtomicFile(fs::path path)
    : path_(std::move(path)), temporary_(fmt::format("{}.{:08x}.partial", path_.string(), std::random_device()())) {
  descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor_ < 0) throw file_error("create", path_, errno);
}

AtomicFile::~AtomicFile() {
  if (descriptor_ < 0) return;
  close(descriptor_);
  unlink(temporary_.c_str());
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw file_error("write", path_, errno);
    bytes = bytes.subspan(count);
  }
}

void AtomicFile::commit() {
  if (fsync(descriptor_) != 0 || rename(temporary_.c_str(), path_.c_str()) != 0)
    throw file_error("write", path_, errno);
  close(std::exchange(descriptor_, -1));
}

}  // namespace candor
