#include "support/files.h"

#include <cstdlib>
#include <random>
#include <string>
#include <system_error>

#include "base/file.h"

namespace candor::test {

TemporaryFolder::TemporaryFolder() {
  do {
    path_ = std::filesystem::temp_directory_path() / fmt::format("candor-test-{:08x}", std::random_device()());
  } while (!std::filesystem::create_directory(path_));
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path TemporaryFolder::write(const std::filesystem::path& name, std::string_view content) const {
  std::filesystem::path file = path_ / name;
  std::filesystem::create_directories(file.parent_path());
  write_file(file, content);
  return file;
}

std::optional<std::filesystem::path> public_test_data() {
  const char* folder = std::getenv("CANDOR_TEST_DATA");
  if (folder == nullptr || *folder == '\0') return std::nullopt;
  return folder;
}

}  // namespace candor::test
