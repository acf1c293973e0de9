#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "store/catalog.h"
#include "store/names.h"

// Finding stored models by what the user typed.
namespace candor::store {

// Whether `name` is its full name, or that without the owner, in any letter case.
bool answers_to(const Entry& entry, std::string_view name);

// Those that `wanted` names, in any letter case: by OWNER/REPO, by REPO with or without "-GGUF", or by a folder's name.
// A name that fits several sources is an error.
std::vector<Entry> named_entries(std::vector<Entry> entries, const TaggedName& wanted);

// Those of one source that `tag` names; all of them if it is empty.
std::vector<Entry> tagged_entries(std::vector<Entry> entries, std::string_view tag);

// Those that FOLDER[:TAG] names, whether or not the folder is still there.
std::vector<Entry> folder_entries(const std::string& text);

// Among the finished and undamaged entries of one source: the one that was asked for without a tag, else the best.
std::optional<Entry> default_entry(std::vector<Entry> entries);

// The stored model with this tag or, for an empty tag, the one that was asked for without one.
std::optional<Entry> find_entry(const std::filesystem::path& shelf, std::string_view tag);

// What is on the shelf of a folder is named by its path, since two folders may have one name.
std::string unique_name(const Entry& entry);

}  // namespace candor::store
