#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace candor::store {

// NAME[:TAG]. The tag is a quantization or a file name; it is empty if absent or "latest".
struct TaggedName {
  std::string name;
  std::string tag;

  std::string text() const { return tag.empty() ? name : name + ":" + tag; }
};

// At the first colon, since a file's name may hold more.
TaggedName split_tag(std::string_view text);
// At the last, for FOLDER:TAG.
TaggedName split_path_tag(std::string_view text);

// OWNER/REPO, in the characters that the hub allows. Such an id is harmless in a URL and in a file name.
bool is_repository_id(std::string_view text);

// Whether `text` starts with the hub's address, as "hf.co/" and "https://huggingface.co/" do.
bool has_hub_prefix(std::string_view text);

// OWNER/REPO[:TAG], with or without the hub's address, or the address of a file's page or download.
std::optional<TaggedName> parse_repository(std::string_view text);

// Whether a path from a server stays inside the folder that it is joined to, and can be printed.
bool is_safe_relative_path(std::string_view path);

// "owner--repo", as in the hub's cache. The hub forbids "--" in names, so this can be undone.
std::string flatten_repository_id(std::string_view repository);

}  // namespace candor::store
