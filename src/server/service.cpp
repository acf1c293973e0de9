#include "server/service.h"

#include "base/strings.h"

namespace candor::server {

std::string name_devices(const std::vector<DevicePart>& devices) {
  std::vector<std::string> names;
  names.reserve(devices.size());
  for (const DevicePart& part : devices) names.push_back(fmt::format("{} ({})", part.id, part.name));
  return join(names, " and ");
}

}  // namespace candor::server
