#include "store/space.h"

#include "base/disk.h"
#include "base/environment.h"
#include "base/error.h"
#include "base/units.h"

namespace candor::store {

void check_space(std::string_view model, std::uint64_t download_bytes, std::uint64_t converted_bytes) {
  const auto require = [&](const std::filesystem::path& folder, std::uint64_t bytes, std::string_view variable) {
    const std::optional<DiskSpace> space = disk_space(folder);
    if (!space || space->free_bytes >= bytes) return;
    throw Error(
        fmt::format("not enough disk space for {}: it needs {} more in {}, which has {} free", model,
                    format_bytes(bytes), folder.string(), format_bytes(space->free_bytes)),
        fmt::format("free some space (`candor list`, `candor rm`), or set {} to a folder on another disk", variable));
  };
  const std::filesystem::path store = environment::data_folder();
  if (download_bytes > 0) {
    const std::filesystem::path cache = environment::hugging_face_cache();
    make_folder(cache);
    const auto cache_space = disk_space(cache);
    const auto store_space = disk_space(store);
    const bool one_disk = cache_space && store_space && cache_space->disk == store_space->disk;
    require(cache, download_bytes + (one_disk ? converted_bytes : 0), "HF_HUB_CACHE");
  }
  require(store, converted_bytes, "CANDOR_HOME");
}

}  // namespace candor::store
