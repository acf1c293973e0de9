#include "store/preview.h"

#include <algorithm>
#include <random>

#include "base/disk.h"
#include "base/environment.h"
#include "base/log.h"
#include "models/model.h"
#include "store/choice.h"
#include "store/conversion.h"
#include "store/hub.h"

namespace candor::store {
namespace {

namespace fs = std::filesystem;

// Ends a transfer early.
struct Enough : std::exception {};

// A header does not state its length, so it is tried each time that what has come has grown by half.
std::string read_header(Hub& hub, const HubRevision& revision, const HubFile& file, const Observer& observer) {
  std::string start;
  std::size_t next_try = 64 * KiB;
  const auto collect = [&](std::uint64_t offset, std::span<const std::byte> bytes) {
    if (offset > start.size()) throw Error(fmt::format("the server skipped a part of {}", file.path));
    start.resize(offset);
    start.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    if (start.size() < next_try) return;
    if (start.size() >= file.size_bytes || holds_gguf_header(std::as_bytes(std::span(start)))) throw Enough();
    next_try = start.size() * 3 / 2;
  };
  try {
    retry(
        observer, [&] { hub.read(revision, file, start.size(), collect); },
        [&] { return std::uint64_t{start.size()}; });
  } catch (const Enough&) {
    return start;
  }
  if (start.size() < file.size_bytes && !holds_gguf_header(std::as_bytes(std::span(start))))
    throw Error(fmt::format("the server sent only {} of {}", format_bytes(start.size()), file.path), "try again");
  return start;
}

// Holds files that are a header and a hole, until they are mapped.
class Shells {
 public:
  Shells() { make_folder(folder_); }
  Shells(const Shells&) = delete;
  Shells& operator=(const Shells&) = delete;
  ~Shells() {
    std::error_code ignored;
    fs::remove_all(folder_, ignored);
  }

  fs::path add(const HubFile& file, std::string_view header) const {
    fs::path path = folder_ / fs::path(file.path).filename();
    write_file(path, header);
    std::error_code error;
    fs::resize_file(path, file.size_bytes, error);
    if (error) throw file_error("extend", path, error.value());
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

Preview preview_remote(const TaggedName& wanted, const Observer& observer) {
  Hub hub(observer);
  const HubRevision revision = hub.main_revision(wanted.name);
  const std::vector<std::string> paths = paths_of(revision);
  const std::vector<GgufModel> models = find_gguf_models(paths);
  if (needs_conversion(models, paths, wanted.tag)) {
    throw Error(
        fmt::format("{} has no GGUF file whose header could be read", wanted.text()),
        fmt::format("name a repository of its GGUF files, or convert it first with `candor pull {}`", wanted.text()));
  }
  const GgufModel& model = choose_gguf_model(models, wanted.tag, revision.repository);
  check_readable(models, model, revision.repository);

  Preview result{.name = revision.repository + ":" + model.tag, .is_remote = true, .offered = offered_in(revision)};
  const Shells shells;
  fs::path shell;
  for (const std::string& shard : model.shards) {
    const HubFile* file = find_file(revision, shard);
    if (file == nullptr) {
      throw Error(fmt::format("{} is incomplete: it lacks the part {}", revision.repository, shard),
                  "choose another quantization");
    }
    shell = shells.add(*file, read_header(hub, revision, *file, observer));
  }
  try {
    result.file.emplace(shell);
    build_model(*result.file, {.embeddings = is_embedding_model(result.file->metadata()), .pooling = Pooling::mean});
  } catch (const Error& error) {
    throw shells.as_about(error, revision.repository);
  }
  return result;
}

}  // namespace

Preview preview(const ModelRequest& request, const Observer& observer) {
  const Whereabouts place = find_whereabouts(request);
  if (!place.local) return preview_remote(place.repository, observer);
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
