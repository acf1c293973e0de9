#include "engine/disk_cache.h"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>

#include "base/disk.h"
#include "base/file.h"
#include "base/log.h"
#include "base/units.h"
#include "store/digest.h"

// A file is its pieces as the devices hold them, and then a seal. That makes it safe to write in place and without
// waiting for the disk: one that is cut short or damaged is noticed when it is read.
namespace candor {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t seal_bytes = 16;
constexpr std::uint64_t spared_disk_bytes = 1 * GiB;
// A checkpoint can take a hundred megabytes, so it is written only if it spares this many tokens.
constexpr std::size_t min_checkpoint_gap = 256;

std::string seal(std::string_view data) { return fmt::format("{:016x}", std::hash<std::string_view>()(data)); }

std::string hash_of(std::string_view before, std::span<const std::byte> bytes) {
  store::Digest digest = store::Digest::sha256();
  digest.add(std::as_bytes(std::span(before)));
  digest.add(bytes);
  return digest.finish();
}

fs::path state_file(const fs::path& page_file) { return page_file.string() + ".state"; }

}  // namespace

DiskCache::DiskCache(Engine& engine, DiskCacheSettings settings)
    : engine_(engine),
      settings_(std::move(settings)),
      root_hash_(hash_of(settings_.model + engine.cache_format(), {})) {}

std::vector<fs::path> DiskCache::page_files(std::span<const Token> tokens) const {
  std::vector<fs::path> files;
  for (std::string hash = root_hash_; tokens.size() >= page_tokens; tokens = tokens.subspan(page_tokens)) {
    hash = hash_of(hash, std::as_bytes(tokens.first(page_tokens)));
    files.push_back(settings_.folder / hash);
  }
  return files;
}

DiskCache::File DiskCache::checkpoint_file(const fs::path& page_file, const Checkpoint& checkpoint) {
  File file{state_file(page_file)};
  for (const Lease& page : checkpoint.window_pages) {
    if (page) file.pieces.push_back({CachePart::window_page, page.number()});
  }
  if (checkpoint.state) file.pieces.push_back({CachePart::state, checkpoint.state.number()});
  return file;
}

std::uint64_t DiskCache::bytes_of(const File& file) const {
  std::uint64_t bytes = seal_bytes;
  for (const Piece& piece : file.pieces) bytes += engine_.part_bytes(piece.part);
  return bytes;
}

// In the order of the path, as far as the limit reaches.
std::vector<DiskCache::File> DiskCache::files_for(const PrefixCache::Path& path) const {
  std::vector<Token> tokens;
  for (const PrefixCache::Node* node : path) tokens.insert(tokens.end(), node->tokens.begin(), node->tokens.end());
  const std::vector<fs::path> names = page_files(tokens);
  std::vector<File> files;
  std::size_t last_checkpoint = 0;
  for (std::size_t index = 0; index < path.size(); ++index) {
    const PrefixCache::Node& node = *path[index];
    files.push_back({names[index], {{CachePart::page, node.page.number()}}});
    const bool is_there = engine_.pools().retention.needs_seats() && file_bytes(state_file(names[index]));
    if (!is_there && (!node.checkpoint || node.length < last_checkpoint + min_checkpoint_gap)) continue;
    if (node.checkpoint) files.push_back(checkpoint_file(names[index], *node.checkpoint));
    last_checkpoint = node.length;
  }
  std::uint64_t bytes = 0;
  std::erase_if(files, [&](const File& file) { return (bytes += bytes_of(file)) > settings_.limit_bytes; });
  return files;
}

void DiskCache::save(const PrefixCache::Path& path, FunctionRef<bool()> interrupted) {
  try {
    const bool is_wanted = settings_.limit_bytes > 0 && path.size() * page_tokens >= min_tokens;
    if (is_wanted && !write_missing(files_for(path), interrupted)) return;
  } catch (const std::runtime_error& error) {
    log::notice(fmt::format("prompts are no longer cached on the disk: {}", error.what()));
    settings_.limit_bytes = 0;
  }
  for (PrefixCache::Node* node : path) node->is_new = false;
}

bool DiskCache::write_missing(const std::vector<File>& files, FunctionRef<bool()> interrupted) {
  make_folder(settings_.folder);
  fs::permissions(settings_.folder, fs::perms::owner_all);
  // A page is of no use without those before it, so each is dated a little earlier than they are, and goes first.
  // MinGW's library keeps whole seconds.
  constexpr std::chrono::microseconds step{this_platform == Platform::windows ? 1'000'000 : 1};
  const fs::file_time_type now = fs::file_time_type::clock::now();
  const auto date = [&](const File& file) {
    std::error_code missing;
    fs::last_write_time(file.path, now - step * (&file - files.data()), missing);
    return !missing;
  };
  std::vector<const File*> missing;
  std::uint64_t bytes = 0;
  for (const File& file : files) {
    if (date(file)) continue;
    missing.push_back(&file);
    bytes += bytes_of(file);
  }
  if (missing.empty()) return true;
  trim_to(settings_.limit_bytes - bytes);
  if (const auto space = disk_space(settings_.folder); space && space->free_bytes < bytes + spared_disk_bytes)
    throw Error(fmt::format("{} has only {} free", settings_.folder.string(), format_bytes(space->free_bytes)));
  return std::ranges::all_of(missing, [&](const File* file) {
    if (interrupted()) return false;
    write(*file);
    date(*file);
    return true;
  });
}

void DiskCache::write(const File& file) {
  buffer_.resize(bytes_of(file) - seal_bytes);
  std::byte* next = std::as_writable_bytes(std::span(buffer_)).data();
  for (const auto& [part, number] : file.pieces) {
    engine_.read_part(part, number, next);
    next += engine_.part_bytes(part);
  }
  std::ofstream stream(file.path, std::ios::binary);
  stream << buffer_ << seal(buffer_) << std::flush;
  if (stream) return;
  const int error_number = errno;
  remove_file(file.path);
  throw file_error("write", file.path, error_number);
}

bool DiskCache::read(const File& file) {
  buffer_.resize(bytes_of(file));
  std::ifstream stream(file.path, std::ios::binary);
  if (!stream) return false;  // Another process has made room.
  stream.read(buffer_.data(), std::ssize(buffer_));
  if (!stream || !buffer_.ends_with(seal(std::string_view(buffer_).substr(0, buffer_.size() - seal_bytes)))) {
    log::notice("a prompt that was cached on the disk is damaged, so it is processed again");
    std::error_code ignored;
    fs::remove(file.path, ignored);
    return false;
  }
  const std::byte* next = std::as_bytes(std::span(buffer_)).data();
  for (const auto& [part, number] : file.pieces) {
    engine_.write_part(part, number, next);
    next += engine_.part_bytes(part);
  }
  return true;
}

void DiskCache::trim_to(std::uint64_t bytes) const {
  std::vector<std::pair<fs::file_time_type, fs::path>> files;
  for (fs::path& path : list_folder(settings_.folder)) {
    std::error_code gone;
    files.emplace_back(fs::last_write_time(path, gone), std::move(path));
  }
  std::ranges::sort(files, std::greater());
  std::uint64_t total = 0;
  for (const auto& [time, path] : files) {
    total += file_bytes(path).value_or(0);
    if (total > bytes) remove_file(path);
  }
}

void DiskCache::restore(PrefixCache& cache, std::span<const Token> tokens) {
  if (settings_.limit_bytes == 0 || tokens.size() < min_tokens) return;
  SequencePools& pools = engine_.pools();
  const Retention& retention = pools.retention;
  const PrefixCache::Path known = cache.find(tokens);
  const std::size_t usable = cache.usable_part(known).size();
  const std::vector<fs::path> names = page_files(tokens);
  std::size_t end = known.size();
  while (end < names.size() && file_bytes(names[end])) ++end;
  while (end > usable && retention.needs_seats() && !file_bytes(state_file(names[end - 1]))) --end;
  if (end == usable) return;

  std::vector<Lease> pages;
  for (std::size_t index = 0; index < std::min(end, known.size()); ++index) pages.push_back(known[index]->page);
  const std::size_t first_seen = retention.first_window_page(end * page_tokens);
  const Needs needs{end - pages.size(), retention.window != 0 ? end - first_seen : 0, retention.recurrent ? 1U : 0U};
  if (!cache.make_room([&] { return needs; })) return;
  while (pages.size() < end) {
    Lease page = pools.pages.take();
    if (!read({names[pages.size()], {{CachePart::page, page.number()}}})) break;
    pages.push_back(std::move(page));
  }
  const PrefixCache::Path path = cache.insert(tokens.first(pages.size() * page_tokens), pages);
  if (pages.size() < end || !retention.needs_seats()) return;

  Checkpoint checkpoint;
  if (retention.window != 0) checkpoint.window_pages.resize(first_seen);
  for (std::size_t count = 0; count < needs.window_pages; ++count)
    checkpoint.window_pages.push_back(pools.window_pages.take());
  if (retention.recurrent) checkpoint.state = pools.states.take();
  if (read(checkpoint_file(names[end - 1], checkpoint))) cache.keep_checkpoint(path, std::move(checkpoint), false);
}

void DiskCache::forget(std::span<const Token> tokens) const {
  for (const fs::path& file : page_files(tokens)) {
    std::error_code ignored;
    fs::remove(file, ignored);
    fs::remove(state_file(file), ignored);
  }
}

}  // namespace candor
