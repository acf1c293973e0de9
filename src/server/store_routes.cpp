// The routes of store_routes.h that describe models.
#include "server/store_routes.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <nlohmann/json.hpp>

#include "base/strings.h"
#include "server/json.h"
#include "store/modelfile.h"
#include "store/summary.h"

namespace candor::server::store_routes {
namespace {

using std::chrono::system_clock;
using store::NamedModel;

// Ollama's command says "Forever" from twenty years on.
constexpr std::chrono::years for_ever{100};
// As in Ollama, longer lists are sent only on request.
constexpr std::size_t max_brief_items = 5;

std::string modified_at(const NamedModel& model) { return timestamp(system_clock::from_time_t(model.modified_at_s)); }

// Clients need every field to be there, so what is unknown is empty.
Json details_of(const store::Summary& summary) {
  return {{"parent_model", ""},
          {"format", "gguf"},
          {"family", summary.architecture.value_or("")},
          {"families", summary.architecture ? Json::array({*summary.architecture}) : Json::array()},
          {"parameter_size", summary.parameters > 0 ? store::format_parameters(summary.parameters) : ""},
          {"quantization_level", summary.quantization.value_or("")}};
}

// Clients ask for the lists every few seconds, and to open a file is to read its whole vocabulary.
Json remembered_details(const NamedModel& model) {
  static std::mutex mutex;
  static std::map<std::string, Json> by_digest;
  const std::lock_guard lock(mutex);
  try {
    if (!by_digest.contains(model.digest))
      by_digest[model.digest] = details_of(store::summarize(ModelFile(model.path)));
    return by_digest[model.digest];
  } catch (const Error&) {
    by_digest.erase(model.digest);
    return details_of({});  // /api/show says what is wrong.
  }
}

Json metadata_item(const MetadataValue& value, std::size_t index) {
  if (value.type == MetadataType::string) return value.strings[index];
  const double number = value.number(index);
  if (value.type == MetadataType::boolean) return number != 0;
  const bool whole = value.type != MetadataType::f32 && value.type != MetadataType::f64 && std::abs(number) < 0x1p53;
  return whole ? Json(static_cast<std::int64_t>(number)) : Json(number);
}

Json model_info(const ModelFile& file, const Card& card, bool verbose) {
  std::map<std::string, Json> info;
  for (const auto& [key, value] : file.metadata().entries()) {
    // The keys of a quantizer hold the paths of its inputs.
    if (key.starts_with("quantize.") || key.starts_with("tokenizer.chat_template")) continue;
    Json& shown = info[key] = value.is_array ? Json::array() : metadata_item(value, 0);
    if (!value.is_array || (!verbose && value.size() > max_brief_items)) continue;
    for (std::size_t index = 0; index < value.size(); ++index) shown.push_back(metadata_item(value, index));
  }
  info["general.parameter_count"] = file.parameters();
  const std::string architecture(file.metadata().find_string("general.architecture").value_or(""));
  if (auto trained = info.extract(architecture + ".context_length")) {
    info["candor.trained_context_length"] = trained.mapped();
  }
  if (card.context > 0) info[architecture + ".context_length"] = card.context;
  return Json::object_t(info.begin(), info.end());
}

Json tensors_of(const ModelFile& file) {
  Json tensors = Json::array();
  for (const Tensor& tensor : file.tensors()) {
    tensors.push_back({{"name", tensor.name}, {"type", traits(tensor.type).name}, {"shape", tensor.shape}});
  }
  return tensors;
}

Json capabilities(const Card& card) {
  Json names = Json::array();
  if (card.context == 0) return names;
  names.push_back(card.embeds ? "embedding" : "completion");
  if (card.tools) names.push_back("tools");
  if (card.infill) names.push_back("insert");
  if (card.reasoning) names.push_back("thinking");
  return names;
}

std::string parameters_text(const NamedModel& model, const Card& card) {
  std::vector<std::string> lines;
  const auto add = [&](std::string_view name, const auto& value) {
    lines.push_back(fmt::format("{:<30} {}", name, value));
  };
  if (card.context > 0) add("num_ctx", card.context);
  for (const store::Parameter& parameter : store::read_parameters(model.layers.parameters)) {
    if (parameter.name != "num_ctx")
      add(parameter.name, parameter.is_text ? to_text(parameter.value) : parameter.value);
  }
  return join(lines, "\n");
}

// Continue offers infill only if the template mentions .Suffix. A comment does, in the template's own language.
std::string template_text(const NamedModel& model, const Card& card) {
  std::string text = card.chat_template.empty() ? model.layers.go_template.value_or("") : card.chat_template;
  if (!card.infill || text.find(".Suffix") != std::string::npos) return text;
  constexpr std::string_view remark = "A request's .Suffix is filled in with the model's own infill tokens.";
  const bool is_go = text.empty() || text == model.layers.go_template;
  return text + (is_go ? fmt::format("{{{{/* {} */}}}}", remark) : fmt::format("{{# {} #}}", remark));
}

Json device_part(const DevicePart& part) {
  return {{"id", part.id},
          {"identity", part.identity},
          {"name", part.name},
          {"is_gpu", part.is_gpu},
          {"layers", part.layers},
          {"bytes", part.bytes},
          {"weight_bytes", part.weight_bytes},
          {"kv_cache_bytes", part.cache_bytes},
          {"budget_bytes", part.budget_bytes ? Json(*part.budget_bytes) : Json()},
          {"verification", part.verification.empty() ? Json() : Json(part.verification)}};
}

}  // namespace

std::string named_model(const Field& body) {
  std::string name = body["model"].text().empty() ? body["name"].text() : body["model"].text();
  if (name.empty()) throw Error("model is required");
  return name;
}

void tags(Exchange& exchange, Service& service) {
  std::vector<NamedModel> models = service.models();
  std::ranges::stable_sort(models, std::greater(), &NamedModel::modified_at_s);
  Json listed = Json::array();
  for (const NamedModel& model : models) {
    listed.push_back({{"name", model.name},
                      {"model", model.name},
                      {"modified_at", modified_at(model)},
                      {"size", model.size_bytes},
                      {"digest", model.digest},
                      {"details", remembered_details(model)}});
  }
  respond_json(exchange, {{"models", listed}});
}

void show(Exchange& exchange, Service& service) {
  const Field body = read_json(exchange);
  const bool verbose = body["verbose"].value_or(false);
  const NamedModel model = service.find(service.has_fixed_model() ? "" : named_model(body));
  const Card card = service.cards({model}).at(0);
  Json shown = {{"modelfile", store::modelfile_text(model.name, model.layers)},
                {"parameters", parameters_text(model, card)},
                {"template", template_text(model, card)},
                {"details", details_of({})},
                {"model_info", Json::object()},
                {"capabilities", capabilities(card)},
                {"modified_at", modified_at(model)}};
  if (model.layers.system) shown["system"] = *model.layers.system;
  if (model.layers.license) shown["license"] = *model.layers.license;
  if (!model.layers.messages.empty()) shown["messages"] = Json::parse(model.layers.messages);
  // Zed drops its whole list if one model's answer is an error.
  std::string problem = card.problem;
  try {
    const ModelFile file(model.path);
    shown["details"] = details_of(store::summarize(file));
    shown["model_info"] = model_info(file, card, verbose);
    if (verbose) shown["tensors"] = tensors_of(file);
  } catch (const Error& error) {
    problem = error.what();
  }
  if (!problem.empty()) shown["problem"] = store::without_paths(problem, model.path);
  respond_json(exchange, shown);
}

Json describe_parts(const std::vector<DevicePart>& parts) {
  Json devices = Json::array();
  for (const DevicePart& part : parts) devices.push_back(device_part(part));
  return devices;
}

Json describe_running(Service& service) {
  Json listed = Json::array();
  for (const Running& running : service.running()) {
    std::uint64_t bytes = 0;
    std::uint64_t gpu_bytes = 0;
    for (const DevicePart& part : running.devices) {
      bytes += part.bytes;
      gpu_bytes += part.is_gpu ? part.bytes : 0;
    }
    Json notices = Json::array();
    for (const std::string& notice : running.notices)
      notices.push_back(store::without_paths(notice, running.model.path));
    listed.push_back({{"name", running.model.name},
                      {"model", running.model.name},
                      {"size", bytes},
                      {"digest", running.model.digest},
                      {"details", remembered_details(running.model)},
                      {"expires_at", timestamp(running.expires_at.value_or(system_clock::now() + for_ever))},
                      {"size_vram", gpu_bytes},
                      {"context_length", running.context},
                      {"expires", running.expires_at.has_value()},
                      {"sequences", running.sequences},
                      {"devices", describe_parts(running.devices)},
                      {"notices", notices}});
  }
  return listed;
}

void ps(Exchange& exchange, Service& service) { respond_json(exchange, {{"models", describe_running(service)}}); }

}  // namespace candor::server::store_routes
