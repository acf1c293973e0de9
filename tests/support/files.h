#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

namespace candor::test {

// A fresh folder that is removed with everything in it.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path write(const std::filesystem::path& name, std::string_view content) const;

 private:
  std::filesystem::path path_;
};

// The folder of public vocabularies and chat templates that CANDOR_TEST_DATA names.
std::optional<std::filesystem::path> public_test_data();

}  // namespace candor::test
