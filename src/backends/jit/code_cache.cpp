#include "backends/jit/code_cache.h"

#include "base/disk.h"
#include "base/environment.h"
#include "base/log.h"
#include "base/units.h"
#include "gpu/programs.h"

namespace candor::jit {
namespace {

// A folder keeps the kernels of earlier releases too. Past this size it starts afresh.
constexpr std::uint64_t max_folder_bytes = 512 * MiB;

std::string hash_of(std::string_view text) { return fmt::format("{:016x}", std::hash<std::string_view>()(text)); }

}  // namespace

CodeCache::CodeCache(const DeviceInfo& device)
    : folder_(environment::cache_folder() / "jit" /
              hash_of(device.name + "\n" + device.detail + "\n" + device.compiler)) {
  try {
    const std::vector<std::filesystem::path> files = list_folder(folder_);
    std::uint64_t bytes = 0;
    for (const std::filesystem::path& file : files) bytes += file_bytes(file).value_or(0);
    if (bytes <= max_folder_bytes) return;
    for (const std::filesystem::path& file : files) remove_file(file);
  } catch (const Error& error) {
    log::notice(error.about("old kernels are not cleared away").what());
  }
}

std::string CodeCache::find_or(const std::string& source, FunctionRef<std::string()> compile) const {
  const std::filesystem::path path = folder_ / hash_of(source);
  if (std::optional<std::string> code = gpu::read_compiled(path, max_folder_bytes)) return std::move(*code);
  std::string code = compile();
  gpu::write_compiled(path, code);
  return code;
}

}  // namespace candor::jit
