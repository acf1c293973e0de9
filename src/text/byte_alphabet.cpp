#include "text/byte_alphabet.h"

#include <array>

#include "text/utf8.h"

namespace candor {
namespace {

// GPT-2's rule: a visible Latin-1 character is itself, and the other 68 bytes take the characters from U+0100 on.
struct Alphabet {
  std::array<std::string, 256> spelling_of_byte;
  std::array<int, 256 + 68> byte_of_code{};

  Alphabet() {
    byte_of_code.fill(-1);
    char32_t spare = 256;
    for (int byte = 0; byte < 256; ++byte) {
      const bool visible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
      const char32_t code = visible ? static_cast<char32_t>(byte) : spare++;
      spelling_of_byte[byte] = to_utf8(code);
      byte_of_code[code] = byte;
    }
  }
};

const Alphabet& alphabet() {
  static const Alphabet instance;
  return instance;
}

}  // namespace

void append_spelled(std::string_view bytes, std::string& spelling) {
  const auto& spelling_of_byte = alphabet().spelling_of_byte;
  for (const unsigned char byte : bytes) spelling += spelling_of_byte[byte];
}

void append_unspelled(std::string_view spelling, std::string& bytes) {
  const auto& byte_of_code = alphabet().byte_of_code;
  while (!spelling.empty()) {
    const Character character = first_character(spelling);
    if (character.code < byte_of_code.size() && byte_of_code[character.code] >= 0) {
      bytes += static_cast<char>(byte_of_code[character.code]);
    } else {
      bytes += spelling.substr(0, character.bytes);
    }
    spelling.remove_prefix(character.bytes);
  }
}

}  // namespace candor
