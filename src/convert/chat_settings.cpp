#include "convert/chat_settings.h"

#include <algorithm>
#include <cctype>
#include <map>

#include "base/file.h"
#include "base/units.h"
#include "formats/identify.h"
#include "text/utf8.h"

namespace candor::conversion {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t max_template_bytes = 1 * MiB;

using Templates = std::map<std::string, std::string>;

std::string read_template(const fs::path& path) {
  const std::string content = read_file(path, max_template_bytes);
  const std::string_view text = without_byte_order_mark(content);
  if (text.starts_with("version https://git-lfs") || text.find('\0') != std::string_view::npos) {
    throw wrong_kind_of_file(std::as_bytes(std::span(content)), "Jinja").about(path.string());
  }
  if (Utf8Stream().push(text) != text)
    throw Error(fmt::format("{} is not UTF-8 text", path.string()), "save it as UTF-8");
  std::string clean;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text.substr(i, 2) != "\r\n") clean += text[i];
  }
  return clean;
}

// As in transformers, template files replace whatever tokenizer_config.json holds.
Templates read_templates(const fs::path& folder) {
  Templates templates;
  if (const fs::path path = folder / "chat_template.jinja"; is_listed(path)) templates["default"] = read_template(path);
  if (fs::is_directory(folder / more_templates_folder)) {
    for (const fs::directory_entry& entry : fs::directory_iterator(folder / more_templates_folder)) {
      if (entry.path().extension() == ".jinja") templates[entry.path().stem().string()] = read_template(entry.path());
    }
  }
  if (!templates.empty()) return templates;

  const Json configured = Json::read_optional(folder / "tokenizer_config.json")["chat_template"];
  if (configured.is_string()) return {{"default", std::string(configured.string())}};
  for (const Json& entry : configured.items()) {
    templates[std::string(entry["name"].string())] = entry["template"].string();
  }
  return templates;
}

void describe_templates(const Templates& templates, Metadata& metadata) {
  std::vector<std::string> other_names;
  for (const auto& [name, text] : templates) {
    if (name == "default") {
      metadata.set_string("tokenizer.chat_template", text);
      continue;
    }
    std::string& key = other_names.emplace_back(name);
    std::replace_if(
        key.begin(), key.end(), [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
    metadata.set_string("tokenizer.chat_template." + key, text);
  }
  if (!other_names.empty()) metadata.set_strings("tokenizer.chat_templates", std::move(other_names));
}

void describe_sampling(const Json& generation, Metadata& metadata) {
  for (const auto& [setting, key] : {std::pair{"temperature", "temp"},
                                     {"top_p", "top_p"},
                                     {"min_p", "min_p"},
                                     {"repetition_penalty", "penalty_repeat"}}) {
    if (const Json value = generation[setting]) {
      metadata.set_number(fmt::format("general.sampling.{}", key), static_cast<float>(value.number()));
    }
  }
  std::vector<std::int32_t> suppressed;
  for (const Json& token : generation["suppress_tokens"].items())
    suppressed.push_back(static_cast<std::int32_t>(token.count(0, INT32_MAX)));
  if (!suppressed.empty()) metadata.set_integers("tokenizer.ggml.suppress_tokens", suppressed);
  // Both 0 and -1 are used for "no limit".
  if (const Json top_k = generation["top_k"]) {
    metadata.set_count("general.sampling.top_k", top_k.number() < 0 ? 0 : top_k.count(0, INT32_MAX));
  }
}

}  // namespace

void describe_chat_settings(const fs::path& folder, Recipe& recipe) {
  describe_templates(read_templates(folder), recipe.metadata);
  describe_sampling(Json::read_optional(folder / "generation_config.json"), recipe.metadata);
}

}  // namespace candor::conversion
