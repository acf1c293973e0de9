#include "backends/jit/driver.h"

#include "base/error.h"
#include "base/strings.h"
#include "base/units.h"

namespace candor::jit {

void expect_usable(const gpu::ShaderLimits& limits) {
  using gpu::ShaderLimits;
  if (limits.threads >= ShaderLimits::least_threads && limits.shared_bytes >= ShaderLimits::least_shared_bytes) return;
  throw Error(fmt::format("its workgroups have {} threads and {} of shared memory, and the kernels need {} and {}",
                          limits.threads, format_bytes(limits.shared_bytes), ShaderLimits::least_threads,
                          format_bytes(ShaderLimits::least_shared_bytes)));
}

Error compile_error(std::string_view compiler, std::string_view log) {
  constexpr std::size_t most_bytes = 2000;
  const std::string_view text = trim(log.substr(0, log.find('\0')));
  if (text.empty()) return Error(fmt::format("{} cannot compile it, and does not say why", compiler));
  return Error(fmt::format("{} cannot compile it, and says:", compiler),
               std::string(text.substr(0, most_bytes)) + (text.size() > most_bytes ? "\n..." : ""));
}

}  // namespace candor::jit
