#include "store/printable.h"

#include <fmt/core.h>
#include <utf8proc.h>

namespace candor::store {
namespace {

bool steers(utf8proc_int32_t code) {
  return utf8proc_category(code) == UTF8PROC_CATEGORY_CC || (code >= 0x202a && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069);
}

std::string spell_out(std::string_view text, bool keep_lines) {
  std::string shown;
  while (!text.empty()) {
    utf8proc_int32_t code = 0;
    const utf8proc_ssize_t length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                                     static_cast<utf8proc_ssize_t>(text.size()), &code);
    const std::string_view character = text.substr(0, length > 0 ? length : 1);
    const bool layout = keep_lines && (text[0] == '\n' || text[0] == '\t' || text.starts_with("\r\n"));
    if (length > 0 && (layout || !steers(code))) {
      shown += character;
    } else {
      for (const unsigned char byte : character) shown += fmt::format("\\x{:02x}", byte);
    }
    text.remove_prefix(character.size());
  }
  return shown;
}

}  // namespace

std::string printable(std::string_view text) { return spell_out(text, false); }
std::string printable_lines(std::string_view text) { return spell_out(text, true); }

}  // namespace candor::store
