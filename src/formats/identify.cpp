#include "formats/identify.h"

#include <algorithm>

#include "base/strings.h"

namespace candor {

Error wrong_kind_of_file(std::span<const std::byte> file, std::string_view expected) {
  if (file.empty()) return Error("the file is empty", "the download or copy failed; fetch it again");
  const std::string_view start(reinterpret_cast<const char*>(file.data()), std::min<std::size_t>(file.size(), 256));
  const auto is = [&](std::string_view kind, const std::string& remedy) {
    return Error(fmt::format("this is {}, not a {} file", kind, expected), remedy);
  };

  const std::string text = to_lower(trim(without_byte_order_mark(start)));
  if (text.starts_with("version https://git-lfs")) {
    return is("a Git LFS pointer", "run `git lfs pull` in that repository, or use `candor pull OWNER/REPO`");
  }
  for (const std::string_view tag : {"<!doctype", "<html", "<head", "<!--"}) {
    if (text.starts_with(tag)) {
      return is("a saved HTML page",
                "use the page's download link (/resolve/, not /blob/), or `candor pull OWNER/REPO`");
    }
  }
  // "ggml", "ggmf", "ggjt" and "ggla" as little-endian numbers.
  for (const std::string_view magic : {"lmgg", "fmgg", "tjgg", "algg"}) {
    if (start.starts_with(magic)) return is("a GGML file from before GGUF", "download a GGUF file of this model");
  }
  if (start.starts_with("PK\x03\x04")) {
    return is("a ZIP archive or a PyTorch checkpoint", "download the model as GGUF or safetensors");
  }
  const bool is_text = expected == "JSON" || expected == "Jinja";
  if (is_text && (start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF"))) {
    return Error("the file is saved as UTF-16", "save it as UTF-8");
  }
  if (expected != "GGUF" && start.starts_with("GGUF"))
    return is("a GGUF file", "name the file itself: it needs no conversion");
  if (expected == "GGUF" && start.size() > 10 && start.substr(8, 2) == "{\"") {
    return is("a safetensors file", "name the folder that holds it and its config.json");
  }
  return Error(fmt::format("this is not a {} file: it starts with {}", expected, quote(start.substr(0, 16))),
               "check the path, or download the model again");
}

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view mark = "\xEF\xBB\xBF";
  return text.substr(text.starts_with(mark) ? mark.size() : 0);
}

bool is_listed(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::symlink_status(path, ignored).type() != std::filesystem::file_type::not_found;
}

Error damaged_file(const std::string& cause) { return Error(cause, "the file is damaged; download it again"); }

Error truncated_file(std::string_view part, std::uint64_t needed_bytes, std::uint64_t file_bytes) {
  return Error(fmt::format("the file is truncated: it has {} bytes, but {} needs {}", file_bytes, part, needed_bytes),
               "the download or copy did not finish; fetch it again");
}

}  // namespace candor
