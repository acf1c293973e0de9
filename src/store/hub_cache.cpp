#include "store/hub_cache.h"

#include <algorithm>
#include <system_error>
#include <utility>

#include "base/disk.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/log.h"
#include "base/strings.h"
#include "base/units.h"
#include "store/digest.h"
#include "store/download.h"
#include "store/names.h"

namespace candor::store {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view folder_prefix = "models--";

fs::path repository_folder(const std::string& repository) {
  return fs::absolute(environment::hugging_face_cache()) / flatten_repository_id(repository).insert(0, folder_prefix);
}

fs::path blob_path(const fs::path& folder, const std::string& hash) { return folder / "blobs" / hash; }
fs::path partial_path(const fs::path& folder, const std::string& hash) {
  return blob_path(folder, hash + ".incomplete");
}

FileLock lock_blob(const fs::path& folder, const std::string& hash, std::string_view subject,
                   const Observer& observer) {
  return take_lock(observer, folder.parent_path() / ".locks" / folder.filename() / (hash + ".lock"), subject);
}

// A receipt is named after the hash and holds the repository and, once the blob is whole, its stamp. A blob that
// another program finished or fetched anew has another stamp.
void write_receipt(const fs::path& path, const std::string& repository, const std::string& stamp) {
  make_folder(path.parent_path());
  write_file(path, fmt::format("{}\n{}\n", repository, stamp));
}

// Removes the links to `blob` below `folder`, and the folders that this empties.
void remove_links(const fs::path& folder, const fs::path& blob) {
  const std::vector<fs::path> paths = list_folder(folder);
  for (const fs::path& path : paths) {
    if (linked_name(path, blob.parent_path()) == blob.filename()) {
      remove_file(path);
    } else if (fs::is_directory(fs::symlink_status(path))) {
      remove_links(path, blob);
    }
  }
  if (!paths.empty()) remove_folder_if_empty(folder);
}

// huggingface_hub calls a repository corrupt if it has no snapshots folder, or a ref to a snapshot that is gone.
void tidy_repository(const fs::path& folder) {
  const fs::path ref = folder / "refs" / "main";
  if (file_bytes(ref) && !fs::exists(folder / "snapshots" / trim(read_file(ref, KiB)))) remove_file(ref);
  remove_folder_if_empty(folder / "refs");
  remove_folder_if_empty(folder / "blobs");
  if (list_folder(folder) == std::vector{folder / "snapshots"}) remove_folder_if_empty(folder / "snapshots");
  remove_folder_if_empty(folder);
}

}  // namespace

fs::path snapshot_folder(const std::string& repository, const std::string& commit) {
  return repository_folder(repository) / "snapshots" / commit;
}

std::vector<std::string> cached_repositories() {
  std::vector<std::string> repositories;
  for (const fs::path& folder : list_folder(environment::hugging_face_cache())) {
    if (!folder.filename().string().starts_with(folder_prefix)) continue;
    std::string name = folder.filename().string().substr(folder_prefix.size());
    if (const std::size_t joint = name.find("--"); joint != std::string::npos) name.replace(joint, 2, "/");
    if (is_repository_id(name)) repositories.push_back(name);
  }
  return repositories;
}

std::optional<HubRevision> read_cached_revision(const std::string& repository) {
  const fs::path ref = repository_folder(repository) / "refs" / "main";
  if (!file_bytes(ref)) return std::nullopt;
  HubRevision revision{.repository = repository, .commit = std::string(trim(read_file(ref, KiB)))};
  if (!is_hash(revision.commit)) return std::nullopt;
  const fs::path snapshot = snapshot_folder(repository, revision.commit);
  std::error_code ignored;
  for (const fs::path& path : fs::recursive_directory_iterator(snapshot, ignored)) {
    const HubFile file{.path = path.lexically_relative(snapshot).generic_string(),
                       .size_bytes = file_bytes(path).value_or(0),
                       .hash = linked_name(path, repository_folder(repository) / "blobs")};
    if (file_bytes(path) && is_hash(file.hash) && is_safe_relative_path(file.path)) revision.files.push_back(file);
  }
  return revision.files.empty() ? std::nullopt : std::optional(revision);
}

std::optional<HubRevision> cached_revision(const std::string& repository) {
  for (const std::string& cached : cached_repositories()) {
    if (!equal_ignoring_case(cached, repository)) continue;
    if (auto revision = read_cached_revision(cached)) return revision;
  }
  return std::nullopt;
}

HubCache::HubCache(Hub& hub, const HubRevision& revision, fs::path receipts, const Observer& observer)
    : hub_(hub),
      revision_(revision),
      receipts_(std::move(receipts)),
      observer_(observer),
      folder_(repository_folder(revision.repository)),
      snapshot_(snapshot_folder(revision.repository, revision.commit)) {}

std::uint64_t HubCache::missing_bytes(const HubFile& file) const {
  if (file_bytes(snapshot_ / file.path) == file.size_bytes) return 0;
  if (file_bytes(blob_path(folder_, file.hash)) == file.size_bytes) return 0;
  return file.size_bytes - std::min(file.size_bytes, file_bytes(partial_path(folder_, file.hash)).value_or(0));
}

bool HubCache::has_downloaded_some(const HubFile& file) const {
  return file_bytes(receipts_ / file.hash) && missing_bytes(file) < file.size_bytes;
}

bool HubCache::fetch(const HubFile& file) {
  // A cache that was copied, or made where there are no links, has plain files in its snapshots.
  const fs::path place = snapshot_ / file.path;
  if (fs::is_regular_file(fs::symlink_status(place)) && linked_name(place, folder_ / "blobs").empty()) {
    if (verify(place, file, observer_)) return false;
    throw Error(fmt::format("{} is not a link into the cache, and differs from the hub's file", place.string()),
                "move or delete it, and try again");
  }
  const FileLock lock = lock_blob(folder_, file.hash, file.path, observer_);
  const fs::path blob = blob_path(folder_, file.hash);
  const bool present = verify(blob, file, observer_);
  if (!present) {
    if (file_bytes(blob)) log::notice(fmt::format("the cached {} is damaged; downloading it again", file.path));
    download_blob(file);
  }
  link(file);
  return !present;
}

void HubCache::download_blob(const HubFile& file) {
  const fs::path partial = partial_path(folder_, file.hash);
  write_receipt(receipts_ / file.hash, revision_.repository, "");
  make_folder(folder_ / "blobs");
  make_folder(folder_ / "snapshots");
  const auto read = [&](std::uint64_t first_byte, HttpClient::BodySink sink) {
    hub_.read(revision_, file, first_byte, sink);
  };
  try {
    download(read, file, partial, observer_);
  } catch (const Error& error) {
    throw error.about(file.path);
  }
  write_receipt(receipts_ / file.hash, revision_.repository, file_stamp(partial));
  move_file(partial, blob_path(folder_, file.hash));
}

void HubCache::link(const HubFile& file) const {
  const fs::path place = snapshot_ / file.path;
  if (linked_name(place, folder_ / "blobs") == file.hash && file_bytes(place)) return;
  make_folder(place.parent_path());
  remove_file(place);
  try {
    make_link(blob_path(folder_, file.hash).lexically_relative(place.parent_path()), place);
  } catch (const NoLinks& error) {
    throw Error(error.cause(), "set HF_HUB_CACHE to a folder on another disk");
  }
}

void HubCache::publish() const {
  const fs::path ref = folder_ / "refs" / "main";
  if (file_bytes(ref) == revision_.commit.size() && read_file(ref, KiB) == revision_.commit) return;
  make_folder(ref.parent_path());
  write_file(ref, revision_.commit);
}

std::uint64_t delete_downloads(const fs::path& receipts, const std::set<std::string>& needed,
                               const Observer& observer) {
  std::uint64_t freed_bytes = 0;
  for (const fs::path& receipt : list_folder(receipts)) {
    const std::string hash = receipt.filename().string();
    if (needed.contains(hash)) continue;
    const std::string text = is_hash(hash) && file_bytes(receipt) <= KiB ? read_file(receipt, KiB) : "";
    const std::vector<std::string_view> lines = split(text, '\n');
    if (lines.size() >= 2 && is_repository_id(lines[0])) {
      const fs::path folder = repository_folder(std::string(lines[0]));
      const fs::path blob = blob_path(folder, hash);
      const FileLock lock = lock_blob(folder, hash, lines[0], observer);
      freed_bytes += remove_file(partial_path(folder, hash));
      const bool is_ours = !lines[1].empty() && !fs::is_symlink(blob) && lines[1] == file_stamp(blob);
      if (is_ours || !file_bytes(blob)) {
        // First, because a hard link is known only by the file that it shares.
        for (const fs::path& snapshot : list_folder(folder / "snapshots")) remove_links(snapshot, blob);
        if (is_ours) freed_bytes += remove_file(blob);
        tidy_repository(folder);
      }
    }
    remove_file(receipt);
  }
  remove_folder_if_empty(receipts);
  return freed_bytes;
}

}  // namespace candor::store
