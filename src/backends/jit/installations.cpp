#include "backends/jit/installations.h"

#include "base/disk.h"
#include "base/environment.h"
#include "base/error.h"

namespace candor::jit {
namespace {

namespace fs = std::filesystem;

// An empty path leaves the search to the system.
using Folders = std::vector<fs::path>;

// TheRock's packages have a folder "core" below ROCm's, and its Python wheels lie among an environment's packages.
Folders rocm_folders() {
  const auto below = [](const fs::path& root) { return Folders{root / "lib", root / "lib64", root / "core" / "lib"}; };
  if (const auto named = environment::rocm_path()) return below(*named);
  Folders folders = {{}};
  if (const auto python = environment::python_environment()) {
    for (const fs::path& version : list_folder(*python / "lib")) {
      const fs::path folder = version / "site-packages" / "_rocm_sdk_core" / "lib";
      if (version.filename().string().starts_with("python")) folders.push_back(folder);
    }
  }
  std::ranges::copy(below("/opt/rocm"), std::back_inserter(folders));
  return folders;
}

std::optional<Library> open_in(const fs::path& folder, std::string_view name, int version) {
  return Library::open((folder / fmt::format("{}.so.{}", name, version)).string());
}

std::optional<Installation> find_rocm() {
  const Folders folders = rocm_folders();
  for (const fs::path& folder : folders) {
    for (const int version : {7, 6}) {
      const std::optional<Library> runtime = open_in(folder, "libamdhip64", version);
      if (!runtime) continue;
      const fs::path beside = fs::path(runtime->path()).parent_path();
      if (const std::optional<Library> compiler = open_in(beside, "libhiprtc", version)) return {{*runtime, *compiler}};
      throw Error(fmt::format("{} has HIP's runtime but not its compiler, libhiprtc.so.{}", beside.string(), version),
                  "install ROCm's hip-runtime-amd, or your system's libhiprtc");
    }
  }
  for (const fs::path& folder : folders) {
    if (const std::optional<Library> old = open_in(folder, "libamdhip64", 5))
      throw Error(fmt::format("{} is of ROCm 5, and HIP needs ROCm 6 or 7", old->path()), "update ROCm, or use Vulkan");
  }
  if (const auto named = environment::rocm_path()) {
    throw Error(fmt::format("ROCM_PATH is {}, which has no lib/libamdhip64.so.6 or .7", named->string()),
                "set it to ROCm's folder, such as /opt/rocm or what `rocm-sdk path --root` prints, or unset it");
  }
  return std::nullopt;
}

std::optional<Installation> find_cuda() {
  const std::optional<Library> runtime = Library::open("libcuda.so.1");
  if (!runtime) return std::nullopt;
  const fs::path root = environment::cuda_path().value_or("/usr/local/cuda");
  // The older first, because a driver runs the code of an older compiler but not that of a newer one.
  for (const int version : {12, 13}) {
    for (const fs::path& folder : Folders{root / "lib64", root / "lib", {}}) {
      if (const std::optional<Library> compiler = open_in(folder, "libnvrtc", version)) return {{*runtime, *compiler}};
    }
  }
  throw Error("CUDA has its driver but not its compiler, libnvrtc.so.12 or .13",
              "Vulkan needs neither; for CUDA, install cuda-nvrtc, or set CUDA_PATH to the toolkit's folder");
}

}  // namespace

std::optional<Installation> find_installation(Api api) { return api == Api::hip ? find_rocm() : find_cuda(); }

}  // namespace candor::jit
