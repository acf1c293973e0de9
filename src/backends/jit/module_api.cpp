#include "backends/jit/module_api.h"

#include "base/error.h"
#include "base/system_log.h"

namespace candor::jit {

#define CANDOR_FIND(ours, hips, cudas, parameters) library.find(which == Api::hip ? #hips : #cudas, ours);

ModuleApi::ModuleApi(Api which, const Library& library) : api(which) {
  CANDOR_MODULE_FUNCTIONS(CANDOR_FIND)
  if (api == Api::hip) library.find("hipGetDevicePropertiesR0600", hip_properties);
}

CompilerApi::CompilerApi(Api which, const Library& library) { CANDOR_COMPILER_FUNCTIONS(CANDOR_FIND) }

void ModuleApi::check(int result, std::string_view action) const {
  if (result == 0) return;
  const char* text = nullptr;
  if (error_text(result, &text) != 0 || text == nullptr) text = "unknown error";
  throw Error(fmt::format("{} cannot {}: {} ({})", name_of(api), action, text, result),
              result == error_out_of_memory ? "close other programs that use the GPU, or pass a smaller context with -c"
                                            : "`candor doctor` and " + system_log() + " may say why");
}

}  // namespace candor::jit
