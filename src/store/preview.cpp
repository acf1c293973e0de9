#include "store/preview.h"

#include <algorithm>
#include <random>

#include "base/disk.h"
#include "base/environment.h"
#include "base/log.h"
#include "convert/convert.h"
#include "formats/safetensors.h"
#include "models/model.h"
#include "store/choice.h"
#include "store/conversion.h"
#include "store/hub.h"
#include "store/intake.h"
#include "store/printable.h"

namespace candor::store {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t max_settings_bytes = 64 * MiB;  // The index of 100,000 tensors takes 10.

// Ends a transfer early.
struct Enough : std::exception {};

using IsEnough = bool (*)(std::span<const std::byte> start);

// A GGUF header does not state its length, so `is_enough` is asked each time that what has come has grown by half.
std::string read_start(Hub& hub, const HubRevision& revision, const HubFile& file, IsEnough is_enough,
                       const Observer& observer) {
  std::string start;
  std::size_t next_try = 64 * KiB;
  const auto collect = [&](std::uint64_t offset, std::span<const std::byte> bytes) {
    if (offset > start.size()) throw Error(fmt::format("the server skipped a part of {}", file.path));
    start.resize(offset);
    start.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    if (start.size() < next_try) return;
    if (start.size() >= file.size_bytes || is_enough(std::as_bytes(std::span(start)))) throw Enough();
    next_try = start.size() * 3 / 2;
  };
  try {
    retry(
        observer, [&] { hub.read(revision, file, start.size(), collect); },
        [&] { return std::uint64_t{start.size()}; });
  } catch (const Enough&) {
    return start;
  }
  if (start.size() < file.size_bytes && !is_enough(std::as_bytes(std::span(start))))
    throw Error(fmt::format("the server sent only {} of {}", format_bytes(start.size()), file.path), "try again");
  return start;
}

// Holds files that are a header and a hole, until they are mapped.
class Shells {
 public:
  Shells() { make_folder(folder_); }

  // For the Preview of one of them, since Windows removes no file while it is mapped.
  std::shared_ptr<void> hold() const { return this_platform == Platform::windows ? remover_ : nullptr; }

  const fs::path& folder() const { return folder_; }

  fs::path add(const HubFile& file, std::string_view header) const {
    fs::path path = folder_ / file.path;
    make_folder(path.parent_path());
    write_file(path, header);
    extend_with_hole(path, file.size_bytes);
    return path;
  }

  // An error names the repository in place of this folder.
  Error as_about(const Error& error, const std::string& repository) const {
    std::string cause = error.cause();
    if (const std::size_t at = cause.find(folder_.string()); at != std::string::npos)
      cause.replace(at, folder_.string().size(), repository);
    return Error(cause, error.remedy());
  }

 private:
  fs::path folder_ = environment::cache_folder() / fmt::format("headers-{:08x}", std::random_device()());
  std::shared_ptr<void> remover_{nullptr, [folder = folder_](void* /*nothing*/) {
                                   std::error_code ignored;
                                   fs::remove_all(folder, ignored);
                                 }};
};

const HubFile* find_file(const HubRevision& revision, const std::string& path) {
  const auto found = std::ranges::find(revision.files, path, &HubFile::path);
  return found == revision.files.end() ? nullptr : &*found;
}

std::vector<std::string> paths_of(const HubRevision& revision) {
  std::vector<std::string> paths(revision.files.size());
  std::ranges::transform(revision.files, paths.begin(), &HubFile::path);
  return paths;
}

std::vector<OfferedModel> offered_in(const HubRevision& revision) {
  std::vector<OfferedModel> offered;
  for (const GgufModel& model : find_gguf_models(paths_of(revision))) {
    OfferedModel entry{.name = revision.repository + ":" + model.tag};
    bool whole = true;
    for (const std::string& shard : model.shards) {
      const HubFile* file = find_file(revision, shard);
      whole = whole && file != nullptr;
      entry.size_bytes += file == nullptr ? 0 : file->size_bytes;
    }
    if (whole && !is_unreadable(model)) offered.push_back(std::move(entry));
  }
  std::ranges::stable_sort(offered, {}, &OfferedModel::size_bytes);
  return offered;
}

ModelFile open_shell(const fs::path& path) {
  ModelFile file(path);
  build_model(file, {.embeddings = is_embedding_model(file.metadata()), .pooling = Pooling::mean});
  return file;
}

// `source` is the repository or the folder as it was named, and `folder` has at least the files' headers.
Preview preview_conversion(const std::string& source, const fs::path& folder, const Quantization& chosen,
                           const Shells& shells) {
  Preview result{.name = fmt::format("{}:{}", source, chosen.name), .headers = shells.hold()};
  const std::vector<GgufOutline> outlines = outline_conversions(folder);
  for (std::size_t index = 0; index < outlines.size(); ++index) {
    const std::string_view tag = quantizations()[index].name;
    const GgufOutline& outline = outlines[index];
    result.offered.push_back({fmt::format("{}:{}", source, tag), outline.file_bytes});
    if (tag == chosen.name)
      result.file = open_shell(shells.add({fmt::format("{}.gguf", tag), outline.file_bytes}, outline.header));
  }
  std::ranges::stable_sort(result.offered, {}, &OfferedModel::size_bytes);
  return result;
}

Preview preview_folder(const TaggedName& wanted) {
  const std::string name = printable(wanted.name);
  const Conversion conversion = plan_conversion(name, wanted.name, source_files(wanted.name), wanted.tag);
  const Shells shells;
  try {
    return preview_conversion(name, wanted.name, conversion.quantization, shells);
  } catch (const Error& error) {
    throw shells.as_about(error, name);
  }
}

class RemotePreview {
 public:
  RemotePreview(const TaggedName& wanted, const Observer& observer)
      : observer_(observer), tag_(wanted.tag), hub_(observer), revision_(hub_.main_revision(wanted.name)) {}

  Preview make() {
    const std::vector<std::string> paths = paths_of(revision_);
    const std::vector<GgufModel> models = find_gguf_models(paths);
    try {
      return needs_conversion(models, paths, tag_) ? of_safetensors(paths) : of_gguf(models);
    } catch (const Error& error) {
      throw shells_.as_about(error, revision_.repository);
    }
  }

 private:
  Preview of_gguf(const std::vector<GgufModel>& models) {
    const GgufModel& model = choose_gguf_model(models, tag_, revision_.repository);
    check_readable(models, model, revision_.repository);
    fs::path shell;
    for (const std::string& shard : model.shards) shell = add_header(file_at(shard), holds_gguf_header);
    return {.name = revision_.repository + ":" + model.tag,
            .headers = shells_.hold(),
            .file = open_shell(shell),
            .offered = offered_in(revision_)};
  }

  Preview of_safetensors(const std::vector<std::string>& paths) {
    std::vector<HubFile> files;
    for (const std::string& path : conversion_sources(revision_.repository, paths)) files.push_back(file_at(path));
    add_whole(files.front());  // config.json says whether the rest is worth asking for.
    const Conversion conversion = plan_conversion(revision_.repository, shells_.folder(), files, tag_);
    for (const HubFile& file : std::span(files).subspan(1)) {
      if (is_safetensors(file.path)) {
        add_header(file, holds_safetensors_header);
      } else if (is_read_for_outline(file.path)) {
        add_whole(file);
      }
    }
    return preview_conversion(revision_.repository, shells_.folder(), conversion.quantization, shells_);
  }

  const HubFile& file_at(const std::string& path) const {
    if (const HubFile* file = find_file(revision_, path)) return *file;
    throw Error(fmt::format("{} is incomplete: it lacks the part {}", revision_.repository, path),
                "choose another quantization");
  }

  fs::path add_header(const HubFile& file, IsEnough is_enough) {
    return shells_.add(file, read_start(hub_, revision_, file, is_enough, observer_));
  }

  void add_whole(const HubFile& file) {
    if (file.size_bytes > max_settings_bytes) {
      throw Error(fmt::format("{} in {} is over the limit of {}", file.path, revision_.repository,
                              format_bytes(max_settings_bytes)));
    }
    add_header(file, [](std::span<const std::byte> /*start*/) { return false; });
  }

  const Observer& observer_;
  std::string tag_;
  Hub hub_;
  HubRevision revision_;
  Shells shells_;
};

}  // namespace

Preview preview(const ModelRequest& request, const Observer& observer) {
  const Whereabouts place = find_whereabouts(request);
  if (!place.unconverted_folder.name.empty()) return preview_folder(place.unconverted_folder);
  if (!place.local) return RemotePreview(place.repository, observer).make();
  Preview result{.name = place.local->name, .file = ModelFile(place.local->path)};
  try {
    if (!place.repository.name.empty()) result.offered = offered_in(Hub(observer).main_revision(place.repository.name));
  } catch (const Error& error) {
    check_cancelled(observer);
    log::notice(fmt::format("the repository's other quantizations are unknown: {}", error.cause()));
  }
  return result;
}

}  // namespace candor::store
