#include "convert/convert.h"
#include "convert/family.h"
#include "convert/write.h"

namespace candor {

void quantize_model(const ModelFile& model, const std::filesystem::path& output, const Quantization& quantization,
                    ConvertProgress progress, const QuantizeOptions& options) {
  // Another architecture may have matrices that must stay as they are.
  conversion::check_known_architecture(model.metadata().string("general.architecture"));
  if (model.tensors().empty()) throw Error(fmt::format("{} holds no weights", model.path().string()));

  std::vector<std::filesystem::path> inputs;
  for (const std::string& name : shard_names(model.path().filename().string())) {
    inputs.push_back(model.path().parent_path() / name);
  }
  conversion::check_output(output, inputs);
  for (const Tensor& tensor : model.tensors()) {
    if (tensor.gap_rows == 0) continue;
    throw Error("the experts' gate and up matrices are one tensor, as in Ollama's early files",
                "run this file as it is, or quantize one that `candor convert` made");
  }
  model.announce_left_out();

  // These describe how the input was stored and made.
  Metadata metadata = model.metadata();
  for (const auto& [key, value] : model.metadata().entries()) {
    if (key.starts_with("split.") || key.starts_with("quantize.") || key == "general.alignment") metadata.erase(key);
  }
  std::vector<conversion::Source> sources;
  for (const Tensor& tensor : model.tensors()) sources.push_back(conversion::whole(tensor));
  conversion::write_model(output, std::move(metadata), sources, quantization, options, progress,
                          [&](std::span<const std::byte> range) { model.release(range); });
}

}  // namespace candor
