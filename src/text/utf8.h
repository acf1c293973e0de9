#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace candor {

struct Character {
  static constexpr char32_t invalid = 0x110000;

  char32_t code;  // `invalid` for a byte that starts no well-formed sequence; `bytes` is then 1.
  std::size_t bytes;
};

// `text` must not be empty.
Character first_character(std::string_view text);
Character last_character(std::string_view text);

std::string to_utf8(char32_t code);

// Turns the bytes of tokens, which may end in the middle of a character, into whole UTF-8. What is ill-formed becomes
// U+FFFD, once for each maximal subpart as the Unicode standard recommends, however the bytes were divided.
class Utf8Stream {
 public:
  // All that is complete; an unfinished last character is held back.
  std::string push(std::string_view bytes);
  // U+FFFD if a character is still unfinished, otherwise nothing.
  std::string finish();

 private:
  std::string unfinished_;
};

}  // namespace candor
