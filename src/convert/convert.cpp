#include "convert/convert.h"

#include <algorithm>
#include <map>

#include "base/log.h"
#include "base/strings.h"
#include "convert/chat_settings.h"
#include "convert/recipe.h"
#include "convert/vocabulary.h"
#include "convert/write.h"
#include "formats/safetensors.h"
#include "text/tokenizer.h"

namespace candor {
namespace {

namespace fs = std::filesystem;
using conversion::Recipe;
using conversion::Source;
using conversion::TensorRule;

// Some repositories hold the same weights twice, or an adapter beside them.
bool is_shard(std::string_view name) {
  return name.ends_with(".safetensors") && name.find('/') == std::string_view::npos &&
         !name.starts_with("consolidated") && !name.starts_with("adapter");
}

std::vector<fs::path> input_files(const fs::path& folder) {
  std::error_code error;
  std::vector<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error))
    names.push_back(entry.path().filename());
  if (error == std::errc::not_a_directory) {
    throw Error(fmt::format("{} is not a folder", folder.string()),
                "name the folder that holds config.json and the safetensors files\n"
                "or use `candor quantize` on a GGUF file");
  }
  if (error) throw file_error("open", folder, error.value());
  try {
    std::vector<fs::path> paths;
    for (const std::string& name : files_to_convert(names)) paths.push_back(folder / name);
    return paths;
  } catch (const Error& missing) {
    throw missing.about(folder.string());
  }
}

// Outermost first, as Python shows it.
std::string shape_text(const std::vector<std::uint64_t>& shape) {
  std::vector<std::string> sizes(shape.size());
  std::transform(shape.rbegin(), shape.rend(), sizes.begin(), [](std::uint64_t size) { return std::to_string(size); });
  return "[" + join(sizes, ", ") + "]";
}

// Every rule must find its tensor and every tensor its rule: one that was left over would be a part of the model lost.
std::vector<Source> match_tensors(const Recipe& recipe, std::span<const Tensor> tensors) {
  const std::string remedy = "check that config.json and the weights belong to the same model";
  std::map<std::string_view, const Tensor*> unused;
  for (const Tensor& tensor : tensors) {
    // Older checkpoints store the rotary frequencies, which follow from the configuration.
    if (!tensor.name.ends_with(".rotary_emb.inv_freq")) unused.emplace(tensor.name, &tensor);
  }
  std::vector<Source> sources;
  for (const TensorRule& rule : recipe.tensors) {
    auto found = unused.find(rule.source);
    // A shared matrix is stored under either of its names.
    if (found == unused.end() && recipe.tied_embeddings && rule.name == "token_embd.weight") {
      found = unused.find("lm_head.weight");
    }
    if (found == unused.end()) {
      if (rule.optional) continue;
      throw Error(fmt::format("the weights lack tensor {}", quote(rule.source)), remedy);
    }
    const Tensor& tensor = *found->second;
    if (tensor.shape != rule.shape) {
      throw Error(fmt::format("tensor {} has the shape {}, but config.json implies {}", quote(tensor.name),
                              shape_text(tensor.shape), shape_text(rule.shape)),
                  remedy);
    }
    sources.push_back({{rule.name, tensor.type, tensor.shape, tensor.data}, rule.interleaved_head_size});
    unused.erase(found);
  }
  if (!unused.empty()) {
    throw Error(
        fmt::format("tensor {} has no place in the model that config.json describes", quote(unused.begin()->first)),
        remedy);
  }
  for (const auto& [name, values] : recipe.computed) {
    sources.push_back({{name, WeightType::f32, {values.size()}, std::as_bytes(std::span(values))}});
  }
  return sources;
}

}  // namespace

std::vector<std::string> files_to_convert(std::span<const std::string> repository_files) {
  std::vector<std::string> wanted;
  const auto take_if = [&](const auto& is_wanted) {
    const std::size_t before = wanted.size();
    std::copy_if(repository_files.begin(), repository_files.end(), std::back_inserter(wanted), is_wanted);
    return wanted.size() > before;
  };
  const auto take = [&](std::string_view name) {
    return take_if([&](const std::string& file) { return file == name; });
  };

  if (!take("config.json")) throw Error("there is no config.json", "use a model in the format of transformers");
  const bool has_tokenizer_json = take("tokenizer.json");
  if (!take("tokenizer.model") && !has_tokenizer_json) {
    throw Error("there is no tokenizer.json or tokenizer.model", "copy the tokenizer's files from the base model");
  }
  for (const std::string_view name : {"tokenizer_config.json", "special_tokens_map.json", "added_tokens.json",
                                      "generation_config.json", "chat_template.jinja"}) {
    take(name);
  }
  take_if([](const std::string& file) {
    return fs::path(file).parent_path() == conversion::more_templates_folder && file.ends_with(".jinja");
  });
  if (!take(safetensors_single_name) && !(take(safetensors_index_name) && take_if(is_shard))) {
    throw Error(fmt::format("there is no {}, nor a {} with its parts", safetensors_single_name, safetensors_index_name),
                "use the model's safetensors files; PyTorch's .bin and .pth files are not read");
  }
  return wanted;
}

void check_convertible(std::string_view config_json) {
  conversion::read_recipe(Json::parse(config_json, "config.json"));
}

std::string model_name(const fs::path& folder) {
  fs::path path = fs::absolute(folder).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  // The cache has models--OWNER--NAME/snapshots/COMMIT.
  const std::string repository = path.parent_path().parent_path().filename();
  if (path.parent_path().filename() == "snapshots" && repository.starts_with("models--")) {
    return repository.substr(repository.rfind("--") + 2);
  }
  return path.filename();
}

void convert_model(const fs::path& folder, const fs::path& output, std::optional<Quantization> quantization,
                   ConvertProgress progress, unsigned threads) {
  conversion::check_output(output, input_files(folder));
  const Json config = Json::read(folder / "config.json");
  Recipe recipe = conversion::read_recipe(config);
  const SafetensorsModel weights(folder);
  const std::vector<Source> sources = match_tensors(recipe, weights.tensors());

  recipe.metadata.set_string("general.type", "model");
  recipe.metadata.set_string("general.name", model_name(folder));
  conversion::describe_vocabulary(folder, config, recipe);
  conversion::describe_chat_settings(folder, recipe);
  // A vocabulary that cannot be loaded is better found before the weights are written.
  const Tokenizer loaded(recipe.metadata);

  for (const std::string& notice : recipe.notices) log::notice(notice);
  conversion::write_model(output, std::move(recipe.metadata), sources, quantization.value_or(quantization_named("F16")),
                          {.threads = threads}, progress,
                          [&](std::span<const std::byte> range) { weights.release(range); });
}

}  // namespace candor
