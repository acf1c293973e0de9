#include "backends/jit/module_compiler.h"

#include <algorithm>
#include <charconv>

#include "base/disk.h"
#include "base/error.h"
#include "base/strings.h"

namespace candor::jit {
namespace {

constexpr const char* hip_prelude =
#include "embedded/hip.hip.inc"
    ;
constexpr const char* cuda_prelude =
#include "embedded/cuda.cu.inc"
    ;

}  // namespace

// AMD's names end in two hexadecimal digits after the generation.
Architecture::Architecture(Api api, std::string full_name) : name(std::move(full_name)), is_amd(api == Api::hip) {
  const std::string chip = name.substr(0, name.find(':'));
  const std::size_t end = chip.size() - (is_amd ? 2 : 0);
  if (!chip.starts_with(is_amd ? "gfx" : "sm_") || end <= 3 ||
      std::from_chars(&chip[3], &chip[end], generation).ptr != &chip[end])
    throw Error(fmt::format("its runtime calls the chip {}, which no compiler would know", quote(name)));
}

// gfx1170 and gfx1250 have other instructions than their generations' first chips.
Fragments Architecture::fragments() const {
  if (name.starts_with("gfx110") || name.starts_with("gfx115")) return Fragments::gfx11;
  return name.starts_with("gfx120") ? Fragments::gfx12 : Fragments::none;
}

// Source: the features of each processor in LLVM's AMDGPU target, and NVIDIA's PTX manual on dp4a.
gpu::Multipliers Architecture::multipliers() const {
  constexpr std::array without_dot = {"gfx900", "gfx902", "gfx904", "gfx909", "gfx90c", "gfx1010", "gfx1013"};
  const auto is_this = [&](const char* chip) { return name.starts_with(chip); };
  gpu::Multipliers found{.integer_dot =
                             is_amd ? generation >= 9 && std::ranges::none_of(without_dot, is_this) : generation >= 61};
  found.fused_multiply_add = true;
  if (fragments() != Fragments::none) found.f16_matrices = found.int8_matrices = gpu::MatrixShape{16, 16, 16};
  return found;
}

ModuleCompiler::ModuleCompiler(const Library& library, const Architecture& architecture, int version)
    : name_(architecture.is_amd ? "hiprtc" : "NVRTC"),
      path_(library.path()),
      api_(architecture.is_amd ? Api::hip : Api::cuda, library) {
  if (architecture.is_amd) {
    options_ = {"--offload-arch=" + architecture.name, "-O3", "-w", "-nogpuinc",
                "-fno-hip-fp32-correctly-rounded-divide-sqrt"};
    // Most of a small kernel's time goes in parsing a header that it does not use. Before ROCm 6.3, it has to.
    if (version >= 60'300'000) options_.emplace_back("--hiprtc-no-builtin-header");
    prelude_ = fmt::format("#define GENERATION {}\n{}", architecture.generation, hip_prelude);
  } else {
    options_ = {"--gpu-architecture=" + architecture.name, "-w"};
    prelude_ = cuda_prelude;
  }
}

std::string ModuleCompiler::compile(const std::string& source) const {
  void* created = nullptr;
  if (const int result = api_.create_program(&created, (prelude_ + source).c_str(), "kernel", 0, nullptr, nullptr))
    throw Error(fmt::format("{} cannot start, and gives error {}", name_, result));
  const Handle program(created, [&](void* owned) { api_.destroy_program(&owned); });
  const auto fetch = [&](auto get_size, auto get) {
    std::size_t bytes = 0;
    std::string text(get_size(program.get(), &bytes) == 0 ? bytes : 0, '\0');
    return !text.empty() && get(program.get(), text.data()) == 0 ? text : std::string();
  };

  std::vector<const char*> options(options_.size());
  std::ranges::transform(options_, options.begin(), &std::string::c_str);
  const bool compiled = api_.compile_program(program.get(), static_cast<int>(options.size()), options.data()) == 0;
  std::string code = compiled ? fetch(api_.code_size, api_.get_code) : "";
  if (code.empty()) throw compile_error(name_, fetch(api_.log_size, api_.get_log));
  return code;
}

// hiprtcVersion() is the same in every release, so files stand for the version. AMD's compiler proper is in comgr.
std::string ModuleCompiler::stamp() const {
  std::string all = join(options_, " ") + prelude_;
  for (const char* const name : {"libamd_comgr.so.2", "libamd_comgr.so.3"})
    all += file_stamp(std::filesystem::path(path_).replace_filename(name));
  return fmt::format("{} {:016x}", file_stamp(path_), std::hash<std::string>()(all));
}

}  // namespace candor::jit
