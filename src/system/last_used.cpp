#include "system/last_used.h"

#include "base/disk.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/file_names.h"
#include "base/log.h"
#include "base/units.h"
#include "system/fields.h"
#include "system/gpus.h"

namespace candor::system {
namespace {

// "PART=VERSION" on each line.
std::filesystem::path record_of(const std::string& identity) {
  return environment::cache_folder() / "last-used" / std::filesystem::path(to_file_name(identity)).filename();
}

}  // namespace

Versions current_versions(const Root& root, const std::string& identity, const std::string& driver) {
  Versions versions;
  if (!driver.empty()) versions["driver"] = driver.substr(0, driver.find('\n'));
  if (const auto release = kernel_release(root)) versions["kernel"] = *release;
  for (const Gpu& gpu : find_gpus(root)) {
    if (gpu.pci_address != identity) continue;
    if (gpu.driver_version) versions["system's driver"] = *gpu.driver_version;
    for (const auto& [part, version] : gpu.firmware) versions[part + " firmware"] = version;
  }
  return versions;
}

void remember_versions(const std::string& identity, const Versions& versions) {
  if (last_used_versions(identity) == versions) return;
  std::string text;
  for (const auto& [part, version] : versions) text += fmt::format("{}={}\n", part, version);
  try {
    make_folder(record_of(identity).parent_path());
    write_file(record_of(identity), text);
  } catch (const Error& error) {
    log::detail(error.about("the driver's version is not recorded").what());
  }
}

std::optional<Versions> last_used_versions(const std::string& identity) {
  std::string text;
  try {
    text = read_file(record_of(identity), 64 * KiB);
  } catch (const Error&) {
    return std::nullopt;
  }
  Versions versions;
  for (const std::string_view line : lines(text)) {
    const std::size_t equals = line.find('=');
    if (equals != std::string_view::npos) versions.emplace(line.substr(0, equals), line.substr(equals + 1));
  }
  return versions;
}

}  // namespace candor::system
