#include "models/model.h"

#include <array>

#include "base/error.h"
#include "base/strings.h"
#include "formats/model_file.h"
#include "models/architectures.h"

namespace candor {
namespace {

struct Architecture {
  std::string_view name;
  Value (*record)(Builder&, const Config&);
};

constexpr std::array architectures = {
    Architecture{"llama", models::llama},
    Architecture{"qwen2", models::qwen2},
    Architecture{"qwen3", models::qwen3},
};

const Architecture& find_architecture(std::string_view name) {
  std::vector<std::string> known;
  for (const Architecture& architecture : architectures) {
    if (architecture.name == name) return architecture;
    known.emplace_back(architecture.name);
  }
  throw Error(fmt::format("architecture {} is not supported", quote(name)), "Candor runs " + join(known, ", "));
}

}  // namespace

Model build_model(const Metadata& metadata, std::span<const Tensor> tensors) {
  if (tensors.empty())
    throw Error("the file holds no weights", "a vocabulary-only file works with `candor tokenize` alone");
  const Architecture& architecture = find_architecture(metadata.string("general.architecture"));
  const Config config(metadata, tensors);
  Builder builder(tensors);
  return {.plan = builder.finish(architecture.record(builder, config)),
          .context_ceiling = config.context_ceiling,
          .vocabulary_size = static_cast<std::uint32_t>(config.vocabulary)};
}

Model build_model(const ModelFile& file) {
  try {
    return build_model(file.metadata(), file.tensors());
  } catch (const Error& error) {
    throw error.about(file.path().string());
  }
}

}  // namespace candor
