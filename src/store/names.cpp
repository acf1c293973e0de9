#include "store/names.h"

#include <algorithm>
#include <cctype>
#include <vector>

#include "base/error.h"
#include "base/file_names.h"
#include "base/strings.h"
#include "store/http.h"
#include "store/printable.h"

namespace candor::store {
namespace {

constexpr std::size_t max_name_bytes = 96;  // The hub's own limit.
constexpr std::size_t max_file_name_bytes = 255;
constexpr std::size_t max_path_bytes = 1024;

bool is_name(std::string_view text) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.'; };
  const auto edge = [](char c) { return c != '-' && c != '.'; };
  return !text.empty() && text.size() <= max_name_bytes && std::all_of(text.begin(), text.end(), allowed) &&
         edge(text.front()) && edge(text.back()) && text.find("--") == std::string_view::npos &&
         text.find("..") == std::string_view::npos;
}

TaggedName split_at(std::string_view text, std::size_t colon) {
  if (colon == std::string_view::npos) return {.name = std::string(text)};
  const std::string_view tag = text.substr(colon + 1);
  return {.name = std::string(text.substr(0, colon)),
          .tag = std::string(equal_ignoring_case(tag, "latest") ? "" : tag)};
}

std::size_t hub_prefix_bytes(std::string_view text) {
  const std::string lower = to_lower(text);
  for (const std::string_view scheme : {"", "https://", "http://"}) {
    for (const std::string_view host : {"hf.co/", "huggingface.co/", "www.huggingface.co/"}) {
      if (lower.starts_with(std::string(scheme).append(host))) return scheme.size() + host.size();
    }
  }
  return 0;
}

// OWNER/REPO/{blob,resolve,tree}/REVISION[/FILE], as copied from a browser.
std::optional<TaggedName> parse_page(std::string_view address) {
  const std::vector<std::string_view> parts = split(address, '/');
  if (parts.size() < 4 || (parts[2] != "blob" && parts[2] != "resolve" && parts[2] != "tree")) return std::nullopt;
  if (parts[3] != "main") {
    throw Error(fmt::format("the address names revision {}, but Candor fetches only main", quote(parts[3])),
                "download that revision with `hf download --revision`, and give its path");
  }
  return TaggedName{.name = fmt::format("{}/{}", parts[0], parts[1]),
                    .tag = decode_url_path(join(std::vector<std::string>(parts.begin() + 4, parts.end()), "/"))};
}

}  // namespace

TaggedName split_tag(std::string_view text) { return split_at(text, text.find(':')); }
TaggedName split_path_tag(std::string_view text) { return split_at(text, text.rfind(':')); }

bool is_repository_id(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, '/');
  return parts.size() == 2 && is_name(parts[0]) && is_name(parts[1]);
}

bool has_hub_prefix(std::string_view text) { return hub_prefix_bytes(text) > 0; }

std::optional<TaggedName> parse_repository(std::string_view text) {
  text = trim(text);
  std::optional<TaggedName> parsed;
  if (has_hub_prefix(text)) {
    text.remove_prefix(hub_prefix_bytes(text));
    text = text.substr(0, text.find_first_of("?#"));
    if (text.ends_with('/')) text.remove_suffix(1);
    parsed = parse_page(text);
  }
  if (!parsed) parsed = split_tag(text);
  if (!is_repository_id(parsed->name)) return std::nullopt;
  return parsed;
}

bool is_safe_relative_path(std::string_view path) {
  const std::vector<std::string_view> parts = split(path, '/');
  return path.size() <= max_path_bytes && path.find('\\') == std::string_view::npos && printable(path) == path &&
         std::none_of(parts.begin(), parts.end(), [](std::string_view part) {
           return part.empty() || part == "." || part == ".." || part.size() > max_file_name_bytes ||
                  is_reserved_name(part);
         });
}

std::string flatten_repository_id(std::string_view repository) {
  std::string flat(repository);
  return flat.replace(flat.find('/'), 1, "--");
}

}  // namespace candor::store
