#include "convert/convert.h"

#include <algorithm>
#include <set>

#include "base/log.h"
#include "convert/chat_settings.h"
#include "convert/family.h"
#include "convert/pooling.h"
#include "convert/vocabulary.h"
#include "convert/write.h"
#include "formats/safetensors.h"
#include "text/tokenizer.h"

namespace candor {
namespace {

namespace fs = std::filesystem;
using conversion::Recipe;
using conversion::Source;

// Some repositories hold the same weights twice, or an adapter beside them.
bool is_shard(std::string_view name) {
  return name.ends_with(".safetensors") && name.find('/') == std::string_view::npos &&
         !name.starts_with("consolidated") && !name.starts_with("adapter");
}

std::vector<fs::path> input_files(const fs::path& folder) {
  std::error_code error;
  std::vector<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error))
    names.push_back(entry.path().filename().string());
  if (error == std::errc::not_a_directory) {
    throw Error(fmt::format("{} is not a folder", folder.string()),
                "name the folder that holds config.json and the safetensors files\n"
                "or use `candor quantize` on a GGUF file");
  }
  if (error) throw file_error("open", folder, error);
  try {
    std::vector<fs::path> paths;
    for (const std::string& name : files_to_convert(names)) paths.push_back(folder / name);
    return paths;
  } catch (const Error& missing) {
    throw missing.about(folder.string());
  }
}

// Some multimodal models name their end tokens outside their text model.
Json token_config(const Json& config) { return config["eos_token_id"] ? config : conversion::text_config(config); }

Recipe recipe_for(const fs::path& folder, const Json& config, const SafetensorsModel& weights) {
  const std::optional<std::uint32_t> pooling = conversion::read_pooling(folder);
  std::set<std::string, std::less<>> names;
  for (const StoredTensor& tensor : weights.tensors()) names.insert(conversion::plain_name(tensor.name));
  Recipe recipe = conversion::read_recipe(config, std::move(names), pooling.has_value());
  recipe.metadata.set_string("general.type", "model");
  recipe.metadata.set_string("general.name", model_name(folder));
  if (pooling) recipe.set_count("pooling_type", *pooling);
  return recipe;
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
  take_if(conversion::describes_pooling);
  if (!take(safetensors_single_name) && !(take(safetensors_index_name) && take_if(is_shard))) {
    throw Error(fmt::format("there is no {}, nor a {} with its parts", safetensors_single_name, safetensors_index_name),
                "use the model's safetensors files; PyTorch's .bin and .pth files are not read");
  }
  return wanted;
}

void check_convertible(std::string_view config_json) {
  conversion::read_recipe(Json::parse(config_json, "config.json"));
}

bool is_read_for_outline(std::string_view name) {
  return name == "config.json" || name == safetensors_index_name || is_shard(name) ||
         conversion::describes_pooling(name);
}

std::vector<GgufOutline> outline_conversions(const fs::path& folder) {
  const Json config = Json::read(folder / "config.json");
  const SafetensorsModel weights(folder);
  Recipe recipe = recipe_for(folder, config, weights);
  const std::vector<Source> sources = conversion::find_sources(recipe, weights.tensors());
  std::vector<GgufOutline> outlines;
  for (const Quantization& quantization : quantizations())
    outlines.push_back(conversion::outline_model(recipe.metadata, sources, quantization));
  return outlines;
}

std::string model_name(const fs::path& folder) {
  fs::path path = fs::absolute(folder).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  // The cache has models--OWNER--NAME/snapshots/COMMIT.
  const std::string repository = path.parent_path().parent_path().filename().string();
  if (path.parent_path().filename() == "snapshots" && repository.starts_with("models--")) {
    return repository.substr(repository.rfind("--") + 2);
  }
  return path.filename().string();
}

void convert_model(const fs::path& folder, const fs::path& output, std::optional<Quantization> quantization,
                   ConvertProgress progress, unsigned threads) {
  conversion::check_output(output, input_files(folder));
  const Json config = Json::read(folder / "config.json");
  conversion::read_recipe(config);  // It says why a model cannot be converted better than the weights would.
  const SafetensorsModel weights(folder);
  Recipe recipe = recipe_for(folder, config, weights);
  const std::vector<Source> sources = conversion::find_sources(recipe, weights.tensors());

  conversion::describe_vocabulary(folder, token_config(config), recipe);
  conversion::describe_chat_settings(folder, recipe);
  // A vocabulary that cannot be loaded is better found before the weights are written.
  const Tokenizer loaded(recipe.metadata);

  for (const std::string& notice : recipe.notices) log::notice(notice);
  conversion::write_model(output, std::move(recipe.metadata), sources, quantization.value_or(quantization_named("F16")),
                          {.threads = threads}, progress,
                          [&](std::span<const std::byte> range) { weights.release(range); });
}

}  // namespace candor
