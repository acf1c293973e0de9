#include "store/layers.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/from_chars.h"
#include "base/strings.h"
#include "formats/json.h"

namespace candor::store {
namespace {

using Tree = nlohmann::json;

// From Ollama's api/types.go and parser/parser.go, and the options of its Python package.
constexpr auto whole_options =
    std::to_array<std::string_view>({"num_ctx", "num_predict", "num_keep", "seed", "top_k", "repeat_last_n",
                                     "num_batch", "num_gpu", "main_gpu", "num_thread", "draft_num_predict"});
constexpr auto real_options = std::to_array<std::string_view>(
    {"temperature", "top_p", "min_p", "typical_p", "repeat_penalty", "presence_penalty", "frequency_penalty"});
constexpr auto obsolete_options = std::to_array<std::string_view>(
    {"penalize_newline", "low_vram", "f16_kv", "logits_all", "vocab_only", "use_mlock", "mirostat", "mirostat_tau",
     "mirostat_eta", "tfs_z", "numa", "num_gqa", "embedding_only"});

std::string to_text(const Tree& tree) {
  return tree.empty() ? "" : tree.dump(-1, ' ', false, Tree::error_handler_t::replace);
}

Tree parse_options(const std::string& json) {
  if (json.empty()) return Tree::object();
  Json::parse(json, "the parameters");  // It limits the depth, and says where a fault is.
  return Tree::parse(json);
}

template <class Number>
Number parse_number(const Parameter& parameter, std::string_view kind) {
  std::string_view text = parameter.value;
  if (text.starts_with('+')) text.remove_prefix(1);
  Number number{};
  const auto [end, error] = from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(static_cast<double>(number))) {
    throw Error(fmt::format("the parameter {} is {}, which is not {}", parameter.name, quote(parameter.value), kind));
  }
  return number;
}

bool parse_flag(const Parameter& parameter) {
  const std::string text = to_lower(parameter.value);
  if (text == "true" || text == "1") return true;
  if (text == "false" || text == "0") return false;
  throw Error(fmt::format("the parameter {} is {}, not true or false", parameter.name, quote(parameter.value)));
}

}  // namespace

Layers overlay(Layers base, const Layers& changes) {
  if (changes.system) base.system = changes.system;
  if (changes.go_template) base.go_template = changes.go_template;
  if (!changes.messages.empty()) base.messages = changes.messages;
  if (changes.license && base.license != changes.license) {
    base.license = base.license ? *base.license + "\n" + *changes.license : *changes.license;
  }
  Tree options = parse_options(base.parameters);
  options.update(parse_options(changes.parameters));
  base.parameters = to_text(options);
  return base;
}

std::string parameters_json(const std::vector<Parameter>& parameters, const Observer& observer) {
  Tree options = Tree::object();
  for (const Parameter& parameter : parameters) {
    const std::string name = to_lower(parameter.name);
    if (name == "stop") {
      options[name].push_back(parameter.value);
    } else if (name == "use_mmap") {
      options[name] = parse_flag(parameter);
    } else if (std::ranges::count(whole_options, name) > 0) {
      options[name] = parse_number<std::int64_t>(parameter, "a whole number");
    } else if (std::ranges::count(real_options, name) > 0) {
      options[name] = parse_number<double>(parameter, "a number");
    } else if (std::ranges::count(obsolete_options, name) > 0) {
      notify(observer, fmt::format("the parameter {} is obsolete, and is left out", name));
    } else {
      std::vector<std::string> known(whole_options.begin(), whole_options.end());
      known.insert(known.end(), real_options.begin(), real_options.end());
      throw Error(fmt::format("unknown parameter {}", quote(parameter.name)),
                  fmt::format("there are stop, use_mmap, {}", join(known, ", ")));
    }
  }
  return to_text(options);
}

std::string checked_parameters(const std::string& json, const Observer& observer) {
  return parameters_json(read_parameters(json), observer);
}

std::vector<Parameter> read_parameters(const std::string& json) {
  std::vector<Parameter> parameters;
  const Tree options = parse_options(json);
  for (const auto& [name, values] : options.items()) {
    // A loop over one value visits it once, and over null never.
    for (const Tree& value : values) {
      if (values.is_object() || value.is_structured()) {
        throw Error(fmt::format("the parameter {} is neither a value nor a list of them", quote(name)));
      }
      std::string text = value.is_string() ? value.get<std::string>() : value.dump();
      if (value.is_number() && text.ends_with(".0")) text.resize(text.size() - 2);
      parameters.push_back({.name = name, .value = std::move(text), .is_text = value.is_string()});
    }
  }
  return parameters;
}

std::string messages_json(const std::vector<SavedMessage>& messages) {
  Tree list = Tree::array();
  for (const SavedMessage& message : messages) {
    const std::string role = to_lower(message.role);
    if (role != "system" && role != "user" && role != "assistant") {
      throw Error(fmt::format("a model's message has the role {}, not system, user or assistant", quote(message.role)));
    }
    list.push_back({{"role", role}, {"content", message.content}});
  }
  return to_text(list);
}

std::vector<SavedMessage> read_messages(const std::string& json) {
  std::vector<SavedMessage> messages;
  if (json.empty()) return messages;
  for (const Json& item : Json::parse("{\"messages\":" + json + "}", "the messages")["messages"].items()) {
    messages.push_back({std::string(item["role"].string()), std::string(item["content"].string_or(""))});
  }
  return messages;
}

}  // namespace candor::store
