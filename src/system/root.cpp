#include "system/root.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/disk.h"
#include "base/file.h"
#include "base/strings.h"
#include "base/units.h"
#include "system/fields.h"

namespace candor::system {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t max_file_bytes = 64 * MiB;  // The kernel's log is the largest, at 32 MiB or less.
// Permissions and owners do not survive an archive, so a snapshot lists its failures: "ERRNO GROUP PATH" on each line.
constexpr const char* failures_file = "/candor/failures";

bool is_worth_saving(std::error_code error) { return error && error != std::errc::no_such_file_or_directory; }

// Unlike write_file(), it does not wait for the disk, which for hundreds of files takes seconds.
void write_new_file(const fs::path& path, std::string_view text) {
  GrowingFile(path).append(std::as_bytes(std::span(text)));
}

}  // namespace

struct Root::Snapshot {
  std::map<std::string, std::string> files;
  std::map<std::string, std::string> links;
  std::set<std::string> folders;
  std::map<std::string, OpenAttempt> failures;
};

Root::Root(fs::path folder) : folder_(std::move(folder)) {
  if (is_this_machine()) return;
  const std::string failures = read(failures_file).text.value_or("");
  for (const std::string_view line : lines(failures)) {
    const auto words = split(line, ' ');
    const auto error = parse_number(words[0]);
    if (words.size() != 3 || !error) continue;
    saved_failures_[std::string(words[2])] = {.error = {static_cast<int>(*error), std::generic_category()},
                                              .group = parse_number(words[1])};
  }
}

fs::path Root::locate(const std::string& path) const { return folder_ / fs::path(path).relative_path(); }

Reading Root::read_unkept(const std::string& path) const {
  if (const auto saved = saved_failures_.find(path); saved != saved_failures_.end())
    return {.error = saved->second.error};
  std::string text;
  if (const auto error = read_ready(locate(path), max_file_bytes, text)) return {.error = error};
  return {.text = std::string(trim(without_byte_order_mark(text)))};
}

Reading Root::read(const std::string& path) const {
  Reading reading = read_unkept(path);
  keep(path, reading);
  return reading;
}

std::optional<std::uint64_t> Root::number(const std::string& path) const {
  return parse_number(read(path).text.value_or(""));
}

Reading Root::read_excerpt(const std::string& path, FunctionRef<std::string(std::string_view)> excerpt) const {
  Reading reading = read_unkept(path);
  if (reading.text) reading.text = excerpt(*reading.text);
  if (reading.text != "") keep(path, reading);
  return reading;
}

std::vector<std::string> Root::list(const std::string& path, std::error_code& error) const {
  std::vector<std::string> names;
  if (const auto saved = saved_failures_.find(path); saved != saved_failures_.end()) {
    error = saved->second.error;
  } else {
    for (fs::directory_iterator item(locate(path), error); !error && item != fs::directory_iterator();
         item.increment(error)) {
      names.push_back(item->path().filename().string());
    }
  }
  std::ranges::sort(names, {}, [](std::string_view name) { return std::pair(name.size(), name); });
  if (error) keep(path, {.error = error});
  return names;
}

std::vector<std::string> Root::list(const std::string& path) const {
  std::error_code ignored;
  return list(path, ignored);
}

bool Root::exists(const std::string& path) const {
  std::error_code ignored;
  const fs::file_status status = fs::status(locate(path), ignored);
  if (snapshot_ && fs::is_directory(status)) {
    snapshot_->folders.insert(path);
  } else if (snapshot_ && fs::exists(status)) {
    snapshot_->files.try_emplace(path);
  }
  return fs::exists(status);
}

std::optional<std::string> Root::link_target(const std::string& path) const {
  std::error_code error;
  const fs::path target = fs::read_symlink(locate(path), error);
  return error ? std::nullopt : std::optional(target.string());
}

std::optional<std::string> Root::link_name(const std::string& path) const {
  std::string name = fs::path(link_target(path).value_or("")).filename().string();
  if (name.empty() || name.starts_with('.')) return std::nullopt;
  if (snapshot_) snapshot_->links[path] = name;
  return name;
}

OpenAttempt Root::try_device(const std::string& path) const {
  const auto saved = saved_failures_.find(path);
  const OpenAttempt attempt = saved != saved_failures_.end() ? saved->second : candor::try_device(locate(path));
  if (snapshot_ && attempt.error != std::errc::no_such_file_or_directory) snapshot_->files.try_emplace(path);
  if (snapshot_ && is_worth_saving(attempt.error)) snapshot_->failures[path] = attempt;
  return attempt;
}

void Root::start_snapshot() { snapshot_ = std::make_shared<Snapshot>(); }

void Root::keep(const std::string& path, const Reading& reading) const {
  if (!snapshot_) return;
  if (reading.text) {
    snapshot_->files[path] = *reading.text + "\n";
    snapshot_->failures.erase(path);
  } else if (is_worth_saving(reading.error)) {
    snapshot_->failures[path] = {.error = reading.error};
  }
}

void Root::save_snapshot(const fs::path& folder) const {
  if (!list_folder(folder).empty()) {
    throw Error(fmt::format("{} is not empty", folder.string()), "name a new folder for the snapshot");
  }
  const auto place = [&](const std::string& path) {
    fs::path target = folder / fs::path(path).relative_path();
    make_folder(target.parent_path());
    return target;
  };
  // A link leads to a folder of its target's name that lies beside it, so never out of the snapshot.
  for (const auto& [path, name] : snapshot_->links) {
    const fs::path link = place(path);
    make_folder(link.parent_path() / name);
    std::error_code error;
    if (link.filename() != name) fs::create_directory_symlink(name, link, error);
    if (error) throw file_error("create", link, error);
  }
  for (const std::string& path : snapshot_->folders) make_folder(place(path));
  for (const auto& [path, text] : snapshot_->files) write_new_file(place(path), text);
  std::string failures;
  for (const auto& [path, attempt] : snapshot_->failures) {
    if (!fs::exists(place(path))) write_new_file(place(path), "");  // So that its folder lists it.
    failures +=
        fmt::format("{} {} {}\n", attempt.error.value(), attempt.group ? std::to_string(*attempt.group) : "-", path);
  }
  write_new_file(place(failures_file), failures);
}

Root open_sysroot(const fs::path& folder) {
  if (std::error_code ignored; !fs::is_directory(folder, ignored)) {
    throw Error(fmt::format("{} is not a folder", quote(folder.string())),
                "--sysroot takes a folder that `candor doctor --snapshot` wrote");
  }
  return Root(folder);
}

}  // namespace candor::system
