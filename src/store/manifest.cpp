#include "store/manifest.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <utility>

#include "base/disk.h"
#include "base/file.h"
#include "base/file_names.h"
#include "base/strings.h"
#include "formats/json.h"
#include "store/digest.h"
#include "store/hub_file.h"

namespace candor::store {
namespace {

namespace fs = std::filesystem;

// From Ollama's server/images.go. "prompt" is the old name of "template"; "embed" it ignores too.
constexpr std::string_view layer_prefix = "application/vnd.ollama.image.";
constexpr auto used_kinds =
    std::to_array<std::string_view>({"model", "template", "prompt", "system", "params", "messages", "license"});
constexpr auto dispensable_kinds = std::to_array<std::string_view>({"projector", "draft", "embed"});
constexpr std::size_t max_blobs = 256;

Blob read_blob(const Json& layer, std::string_view kind) {
  Blob blob{.kind = std::string(kind), .hash = hash_in_digest(layer["digest"].string())};
  blob.size_bytes = layer["size"].count(0, blob.is_weights() ? max_file_bytes : max_text_blob_bytes);
  return blob;
}

}  // namespace

std::string hash_in_digest(std::string_view digest) {
  const std::string lower = to_lower(digest);
  std::string hash = lower.starts_with("sha256:") || lower.starts_with("sha256-") ? lower.substr(7) : "";
  if (hash.size() != sha256_digits || !is_hash(hash)) {
    throw Error(fmt::format("invalid digest {}", quote(digest)), "a digest is sha256: and 64 hexadecimal digits");
  }
  return hash;
}

Manifest Manifest::parse(std::string text) {
  const Json json = Json::parse(text, "its manifest");
  Manifest manifest{.text = std::move(text)};
  for (const Json& layer : json["layers"].items()) {
    const std::string_view type = layer["mediaType"].string();
    const std::string_view kind = type.starts_with(layer_prefix) ? type.substr(layer_prefix.size()) : "";
    if (std::ranges::count(used_kinds, kind) > 0) {
      manifest.blobs.push_back(read_blob(layer, kind));
    } else if (std::ranges::count(dispensable_kinds, kind) > 0) {
      manifest.left_out.emplace_back(kind);
    } else if (kind == "adapter") {
      throw Error("it has an adapter, which Candor cannot apply", "use a model into which the adapter is merged");
    } else {
      throw Error(fmt::format("it has a layer of type {}, which Candor cannot read", quote(type)),
                  "choose a tag whose weights are GGUF");
    }
  }
  if (manifest.weights().empty()) {
    throw Error("it has no weights, like the models that run in Ollama's cloud", "choose another tag");
  }
  if (manifest.blobs.size() > max_blobs) throw Error(fmt::format("it has over the limit of {} layers", max_blobs));
  if (!json["config"]["digest"].string_or("").empty()) manifest.blobs.push_back(read_blob(json["config"], "config"));
  return manifest;
}

Manifest Manifest::of(const std::vector<Blob>& blobs) {
  std::vector<std::string> layers;
  layers.reserve(blobs.size());
  for (const Blob& blob : blobs) {
    layers.push_back(fmt::format(R"({{"mediaType":"{}{}","digest":"sha256:{}","size":{}}})", layer_prefix, blob.kind,
                                 blob.hash, blob.size_bytes));
  }
  return parse(fmt::format(R"({{"schemaVersion":2,"layers":[{}]}})", join(layers, ",")));
}

std::vector<Blob> Manifest::weights() const {
  std::vector<Blob> found;
  std::ranges::copy_if(blobs, std::back_inserter(found), &Blob::is_weights);
  return found;
}

std::vector<std::string> Manifest::weight_names() const {
  std::vector<std::string> names;
  for (const Blob& blob : weights()) names.push_back(blob.file_name());
  if (names.size() == 1) return names;
  const std::string id = short_hash(join(names, ""));
  for (std::size_t index = 0; index < names.size(); ++index) {
    names[index] = fmt::format("{}-{:05}-of-{:05}.gguf", id, index + 1, names.size());
  }
  return names;
}

Layers Manifest::read_layers(const fs::path& blobs_folder) const {
  Layers layers;
  bool has_renderer = false;
  for (const Blob& blob : blobs) {
    if (blob.is_weights()) continue;
    const std::string content = read_file(blobs_folder / blob.file_name(), max_text_blob_bytes);
    if (blob.kind == "config") has_renderer = !Json::parse(content, "its config")["renderer"].string_or("").empty();
    if (blob.kind == "template" || blob.kind == "prompt") layers.go_template = content;
    if (blob.kind == "system") layers.system = content;
    if (blob.kind == "license") layers = overlay(std::move(layers), {.license = content});
    if (blob.kind == "params") layers = overlay(std::move(layers), {.parameters = content});
    if (blob.kind == "messages") layers.messages = messages_json(read_messages(content));
  }
  read_parameters(layers.parameters);  // So that whoever reads them later can rely on their shape.
  // Ollama then builds the prompt in its own code, and the template is a placeholder that would spoil every reply.
  if (has_renderer) layers.go_template.reset();
  return layers;
}

Manifest ManifestFile::read() const { return Manifest::parse(read_file(path(), max_text_blob_bytes)); }

std::vector<ManifestFile> list_manifests(const fs::path& store) {
  std::vector<ManifestFile> files;
  for (const fs::path& host : list_folder(store / "manifests")) {
    for (const fs::path& owner : list_folder(host)) {
      for (const fs::path& model : list_folder(owner)) {
        for (const fs::path& tag : list_folder(model)) {
          const std::optional<OllamaName> name = parse_ollama_name(
              fmt::format("{}:{}", from_file_name(model.lexically_relative(host.parent_path()).generic_string()),
                          tag.filename().string()));
          if (name && file_bytes(tag)) files.push_back({*name, store});
        }
      }
    }
  }
  return files;
}

}  // namespace candor::store
