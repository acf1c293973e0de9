#include "cli/version.h"

namespace candor::cli {

std::string_view version() { return CANDOR_VERSION; }

}  // namespace candor::cli
