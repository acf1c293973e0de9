#include "cli/text_input.h"

#include "base/error.h"
#include "base/file.h"
#include "text/utf8.h"

namespace candor::cli {

void check_utf8(std::string_view bytes, std::string_view source) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    throw Error(fmt::format("{} is UTF-16", source), "save it as UTF-8, or convert it with `iconv -f UTF-16 -t UTF-8`");
  }
  for (std::size_t at = 0; at < bytes.size();) {
    const Character character = first_character(bytes.substr(at));
    if (character.code == Character::invalid || character.code == 0) {
      throw Error(
          fmt::format("{} is not UTF-8 text: byte {} is {:#04x}", source, at, static_cast<unsigned char>(bytes[at])),
          "convert it to UTF-8");
    }
    at += character.bytes;
  }
}

std::string clean_text(std::string_view bytes, std::string_view source) {
  check_utf8(bytes, source);
  std::string text;
  for (std::size_t at = bytes.starts_with(byte_order_mark) ? byte_order_mark.size() : 0; at < bytes.size(); ++at) {
    if (!bytes.substr(at).starts_with("\r\n")) text += bytes[at];
  }
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

std::string read_text_file(const std::filesystem::path& path) {
  return clean_text(read_file(path, max_prompt_bytes), path.string());
}

std::string join_prompt(const std::string& document, const std::optional<std::string>& question) {
  return document + (document.empty() || !question ? "" : "\n\n") + question.value_or("");
}

std::string unescape(std::string_view text) {
  constexpr std::string_view letters = "nrt'\"\\";
  constexpr std::string_view meanings = "\n\r\t'\"\\";
  std::string result;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool escapes = text[at] == '\\' && at + 1 < text.size() && letters.find(text[at + 1]) != std::string::npos;
    result += escapes ? meanings[letters.find(text[++at])] : text[at];
  }
  return result;
}

}  // namespace candor::cli
