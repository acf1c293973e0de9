#pragma once

#include <map>
#include <optional>
#include <string>

#include "system/root.h"

// What a GPU ran under when a model was last loaded on it, so that `doctor` can say what an update has changed since.
// `identity` is DeviceInfo's.
namespace candor::system {

// By part: "driver", "kernel", "mec firmware" and so on. What cannot be read is absent.
using Versions = std::map<std::string, std::string>;

Versions current_versions(const Root& root, const std::string& identity, const std::string& driver);

// In the cache folder. Neither throws: a load must not fail for want of this record.
void remember_versions(const std::string& identity, const Versions& versions);
std::optional<Versions> last_used_versions(const std::string& identity);

}  // namespace candor::system
