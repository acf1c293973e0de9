#include "store/ollama_name.h"

#include <algorithm>
#include <cctype>
#include <vector>

#include "base/error.h"
#include "base/file_names.h"
#include "base/strings.h"

namespace candor::store {
namespace {

// What a part may hold after its first character, beside letters, digits and underscores.
struct Part {
  std::string_view marks;
  std::size_t max_bytes;

  bool allows(char c, std::size_t position) const {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' ||
           (position > 0 && marks.find(c) != std::string_view::npos);
  }

  std::string nearest(std::string_view text) const {
    std::string part(text.empty() ? "_" : text.substr(0, max_bytes));
    for (std::size_t position = 0; position < part.size(); ++position) {
      if (!allows(part[position], position)) part[position] = '_';
    }
    return part;
  }

  bool fits(std::string_view text) const { return nearest(text) == text; }
};

constexpr Part host_part{"-.:", 255};  // It becomes a folder's name.
constexpr Part owner_part{"-", 80};
constexpr Part plain_part{"-.", 80};
constexpr Part short_tag_part{"-.", 63};

}  // namespace

bool OllamaName::has_default_host() const { return equal_ignoring_case(host, default_host); }

std::string OllamaName::text() const {
  if (!has_default_host()) return fmt::format("{}/{}/{}:{}", host, owner, model, tag);
  if (!equal_ignoring_case(owner, default_owner)) return fmt::format("{}/{}:{}", owner, model, tag);
  return fmt::format("{}:{}", model, tag);
}

std::filesystem::path OllamaName::path() const {
  return std::filesystem::path(to_file_name(host)) / owner / model / tag;
}

std::optional<OllamaName> parse_ollama_name(std::string_view text) {
  OllamaName name;
  text = trim(text);
  if (const std::size_t end = text.find("://"); end != std::string_view::npos) {
    name.scheme = to_lower(text.substr(0, end));
    if (name.scheme != "http" && name.scheme != "https") return std::nullopt;
    text.remove_prefix(end + 3);
  }
  const auto slashes = std::ranges::count(text, '/');
  if (slashes > 2 || (!name.scheme.empty() && slashes < 2)) return std::nullopt;

  const std::vector<std::string_view> parts = split(text, '/');
  const std::size_t colon = parts.back().find(':');
  name.model = parts.back().substr(0, colon);
  if (colon != std::string_view::npos) name.tag = parts.back().substr(colon + 1);
  if (slashes >= 1) name.owner = parts[slashes - 1];
  if (slashes == 2) name.host = parts[0];
  const bool valid = host_part.fits(name.host) && owner_part.fits(name.owner) && plain_part.fits(name.model) &&
                     plain_part.fits(name.tag);
  return valid ? std::optional(name) : std::nullopt;
}

OllamaName require_ollama_name(std::string_view text) {
  if (auto name = parse_ollama_name(text)) return *name;
  throw Error(fmt::format("invalid model name {}", quote(text)),
              "write [HOST/][OWNER/]NAME[:TAG], each part up to 80 letters, digits, dashes, dots and underscores");
}

OllamaName nearest_ollama_name(std::string_view name, std::string_view tag) {
  const std::size_t slash = name.find('/');
  OllamaName nearest{.model = plain_part.nearest(name.substr(slash + 1)), .tag = short_tag_part.nearest(tag)};
  if (slash != std::string_view::npos) nearest.owner = owner_part.nearest(name.substr(0, slash));
  return nearest;
}

}  // namespace candor::store
