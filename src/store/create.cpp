#include "store/create.h"

#include <algorithm>
#include <array>
#include <system_error>

#include "base/disk.h"
#include "base/strings.h"
#include "convert/convert.h"
#include "store/conversion.h"
#include "store/digest.h"
#include "store/download.h"
#include "store/draft.h"
#include "store/holdings.h"
#include "store/intake.h"
#include "store/printable.h"
#include "store/space.h"
#include "store/uploads.h"
#include "text/go_template/template.h"

namespace candor::store {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_uploaded_files = 1024;
// `ollama create` sends these along with a folder's GGUF files.
constexpr auto settings_extensions = std::to_array<std::string_view>({".json", ".jinja", ".model"});

// Whether the files may change under us, so that they have to be copied.
enum class Source { users, stored };

// The one model among GGUF files, which may also be its other shards and its projector.
fs::path only_model(const std::vector<fs::path>& paths, const Observer& observer) {
  std::vector<fs::path> models;
  for (const fs::path& path : paths) {
    if (std::ranges::count(settings_extensions, path.extension().string()) > 0) continue;
    const fs::path first = path.parent_path() / shard_names(path.filename().string())[0];
    if (std::ranges::count(models, first) > 0) continue;
    const ModelFile file(first);
    if (file.metadata().find_string("general.type") == "adapter") {
      throw Error(fmt::format("{} is an adapter, which Candor cannot apply", printable(path.filename().string())));
    }
    if (file.metadata().find_string("general.architecture") == "clip") {
      notify(observer, "Candor uses only the text model, and leaves out the projector");
    } else {
      models.push_back(first);
    }
  }
  if (models.size() == 1) return models[0];
  throw Error(fmt::format("there are {} models among the files", models.size()),
              "give one GGUF model, or a folder of safetensors");
}

class Maker {
 public:
  Maker(const Creation& creation, const Observer& observer)
      : creation_(creation), observer_(observer), draft_(creation.name, Draft::IfUnfinished::discard, observer) {
    try {
      if (creation.layers.go_template) const go_template::Template readable(*creation.layers.go_template);
    } catch (const Error& error) {
      throw error.about("the template");
    }
  }

  const fs::path& folder() const { return draft_.folder(); }

  void take_safetensors(const fs::path& source) {
    const std::string name = creation_.name.text();
    const Conversion plan = plan_conversion(name, source, source_files(source),
                                            creation_.quantization ? creation_.quantization->name : "F16");
    check_space(name, 0, plan.estimated_bytes);
    convert_model(source, made(), plan.quantization, [&](std::uint64_t done_bytes, std::uint64_t total_bytes) {
      report(observer_, {fmt::format("converting to {}", plan.quantization.name), done_bytes, total_bytes});
    });
    borrow(made());
  }

  void take_gguf(const fs::path& path, Source source) {
    const ModelFile file(path);
    const std::optional<Quantization>& wanted = creation_.quantization;
    if (wanted && file.metadata().find_count("general.file_type") != wanted->file_type) {
      const std::uint64_t bytes = encoded_bytes(wanted->type, file.parameters());
      check_space(creation_.name.text(), 0, bytes + bytes / 10);
      quantize_model(file, made(), *wanted, [&](std::uint64_t done_bytes, std::uint64_t total_bytes) {
        report(observer_, {fmt::format("quantizing to {}", wanted->name), done_bytes, total_bytes});
      });
      borrow(made());
      return;
    }
    const bool sharded = file.metadata().find_count("split.count") > 1U;
    for (const std::string& name :
         sharded ? shard_names(path.filename().string()) : std::vector{path.filename().string()}) {
      if (source == Source::users) {
        blobs_.push_back(draft_.copy_weights(path.parent_path() / name));
      } else {
        borrow(path.parent_path() / name);
      }
    }
  }

  void finish(const Layers& base) {
    Layers layers = overlay(base, creation_.layers);
    if (!creation_.renderer.empty()) {
      notify(observer_, fmt::format("Candor has no renderer {}; it uses the chat template in the model's file",
                                    quote(creation_.renderer)));
      layers.go_template.reset();
    }
    add_text("template", layers.go_template.value_or(""));
    add_text("system", layers.system.value_or(""));
    add_text("params", layers.parameters);
    add_text("messages", layers.messages);
    add_text("license", layers.license.value_or(""));
    const Manifest manifest = Manifest::of(blobs_);
    draft_.check(manifest);
    if (layers.go_template && layers.go_template != base.go_template &&
        ModelFile(folder() / manifest.weight_names()[0]).metadata().contains("tokenizer.chat_template")) {
      notify(observer_, "the model's file has a chat template; TEMPLATE stands in only if that cannot be used");
    }
    draft_.commit(manifest);
  }

 private:
  fs::path made() const { return folder() / "made.gguf"; }

  // Every store names a file after its hash, though not that of a conversion.
  void borrow(const fs::path& path) {
    std::error_code ignored;
    const std::string name = fs::canonical(path, ignored).filename().string();
    Blob blob{.kind = "model", .hash = name.substr(name.find('-') + 1), .size_bytes = file_bytes(path).value_or(0)};
    if (blob.hash.size() != sha256_digits || !is_hash(blob.hash)) {
      Digest digest = Digest::sha256();
      read_in_chunks(path, "hashing the weights", observer_,
                     [&](std::span<const std::byte> chunk) { digest.add(chunk); });
      blob.hash = digest.finish();
    }
    draft_.borrow(path, blob);
    blobs_.push_back(blob);
  }

  void add_text(std::string_view kind, std::string_view text) {
    if (!text.empty()) blobs_.push_back(draft_.add_text(kind, text));
  }

  const Creation& creation_;
  const Observer& observer_;
  Draft draft_;
  std::vector<Blob> blobs_;
};

void derive(const Creation& creation, const fs::path& weights, const Layers& base, const Observer& observer) {
  Maker maker(creation, observer);
  maker.take_gguf(weights, Source::stored);
  maker.finish(base);
}

}  // namespace

void create_from_model(const Creation& creation, const std::string& from, const Observer& observer) {
  const std::optional<Holding> held = find_holding(from);
  const LocalModel base = held ? local_model(held->open()) : pull_by_name(from, false, observer).model;
  derive(creation, base.path, base.layers, observer);
}

void create_from_paths(const Creation& creation, const std::vector<fs::path>& paths, const Observer& observer) {
  Maker maker(creation, observer);
  if (paths.size() == 1 && has_weights(paths[0])) {
    maker.take_safetensors(paths[0]);
  } else {
    std::vector<fs::path> files = paths;
    if (paths.size() == 1 && !file_bytes(paths[0])) {
      files = list_folder(paths[0]);
      std::erase_if(files, [](const fs::path& path) { return to_lower(path.extension().string()) != ".gguf"; });
    }
    maker.take_gguf(only_model(files, observer), Source::users);
  }
  maker.finish({});
}

void create_from_uploads(const Creation& creation, const std::map<std::string, std::string>& files,
                         const Observer& observer) {
  if (files.size() > max_uploaded_files) {
    throw Error(fmt::format("{} files are over the limit of {}", files.size(), max_uploaded_files));
  }
  Maker maker(creation, observer);
  // Under their own names they make a folder like the client's.
  const fs::path folder = maker.folder() / "files" / creation.name.model;
  std::error_code error;
  fs::remove_all(folder.parent_path(), error);
  std::vector<fs::path> paths;
  for (const auto& [name, hash] : files) {
    if (!is_safe_relative_path(name)) throw Error(fmt::format("the file path {} must be relative", quote(name)));
    const std::optional<fs::path> upload = find_upload(hash);
    if (!upload) throw Error(fmt::format("the blob sha256:{} of {} has not been uploaded", hash, quote(name)));
    make_folder(paths.emplace_back(folder / name).parent_path());
    make_link(*upload, paths.back());
  }
  if (has_weights(folder)) {
    maker.take_safetensors(folder);
  } else {
    maker.take_gguf(only_model(paths, observer), Source::stored);
  }
  maker.finish({});
  for (const auto& [name, hash] : files) remove_upload(hash);
}

bool copy_model(const std::string& source, const OllamaName& destination, const Observer& observer) {
  const std::optional<Holding> held = find_holding(source);
  if (!held) return false;
  const NamedModel model = held->open();
  if (!held->manifest) {
    derive({.name = destination}, model.path, {}, observer);
    return true;
  }
  // With the same manifest, the copy has the same digest.
  const Manifest manifest = held->manifest->read();
  Draft draft(destination, Draft::IfUnfinished::discard, observer);
  for (const Blob& blob : manifest.blobs) draft.borrow(held->manifest->blobs_folder() / blob.file_name(), blob);
  draft.commit(manifest);
  return true;
}

}  // namespace candor::store
