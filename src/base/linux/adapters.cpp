#include "base/adapters.h"

namespace candor {

std::optional<std::vector<Adapter>> list_adapters(AdapterDetail /*detail*/) { return std::nullopt; }
std::optional<std::string> system_release() { return std::nullopt; }

}  // namespace candor
