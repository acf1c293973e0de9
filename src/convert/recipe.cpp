#include "convert/recipe.h"

namespace candor::conversion {

bool Recipe::is_stored(std::string_view source) const { return stored_names.contains(plain_name(source)); }

std::string plain_name(std::string_view name) {
  for (const std::string_view wrapper : {"model.", "language_model.", "model.", "bert."}) {
    if (name.starts_with(wrapper)) name.remove_prefix(wrapper.size());
  }
  // The first BERT checkpoints kept TensorFlow's names.
  const std::string_view module = name.substr(0, name.rfind('.'));
  if (name.ends_with("LayerNorm.gamma")) return fmt::format("{}.weight", module);
  if (name.ends_with("LayerNorm.beta")) return fmt::format("{}.bias", module);
  return std::string(name);
}

Error unsupported(const Json& setting, std::string_view state) {
  return setting.error(fmt::format("{}, which a GGUF file of this architecture cannot express", state),
                       "the converted model would give other answers; use another model");
}

}  // namespace candor::conversion
