#include "text/utf8.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <utility>

namespace candor {
namespace {

constexpr std::string_view replacement = "\uFFFD";
constexpr std::size_t max_character_bytes = 4;

// Whether more bytes could make `bytes` one character. Only a sequence's second byte has a range narrower than 80..BF,
// and that range always includes one of the two ends.
bool is_unfinished(std::string_view bytes) {
  return std::ranges::any_of(std::array{'\x80', '\xBF'}, [&](char filler) {
    std::string completed(bytes);
    completed.resize(max_character_bytes, filler);
    return first_character(completed).bytes > bytes.size();
  });
}

}  // namespace

Character first_character(std::string_view text) {
  const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
  if (bytes[0] < 0x80) return {bytes[0], 1};
  utf8proc_int32_t code = 0;
  const auto length = utf8proc_iterate(bytes, static_cast<utf8proc_ssize_t>(text.size()), &code);
  if (length < 0) return {Character::invalid, 1};
  return {static_cast<char32_t>(code), static_cast<std::size_t>(length)};
}

Character last_character(std::string_view text) {
  for (std::size_t bytes = 1; bytes <= std::min(text.size(), max_character_bytes); ++bytes) {
    const Character character = first_character(text.substr(text.size() - bytes));
    if (character.code != Character::invalid && character.bytes == bytes) return character;
  }
  return {Character::invalid, 1};
}

std::string to_utf8(char32_t code) {
  std::array<utf8proc_uint8_t, max_character_bytes> bytes{};
  return {bytes.begin(), bytes.begin() + utf8proc_encode_char(static_cast<utf8proc_int32_t>(code), bytes.data())};
}

std::string Utf8Stream::push(std::string_view bytes) {
  const std::string input = std::exchange(unfinished_, {}).append(bytes);
  std::string output;
  for (std::string_view rest = input; !rest.empty();) {
    auto [code, length] = first_character(rest);
    if (code != Character::invalid) {
      output += rest.substr(0, length);
    } else if (is_unfinished(rest.substr(0, max_character_bytes))) {
      unfinished_ = rest;
      break;
    } else {
      while (length < rest.size() && is_unfinished(rest.substr(0, length + 1))) ++length;
      output += replacement;
    }
    rest.remove_prefix(length);
  }
  return output;
}

std::string Utf8Stream::finish() { return std::string(std::exchange(unfinished_, {}).empty() ? "" : replacement); }

}  // namespace candor
