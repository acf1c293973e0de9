#pragma once

#include <string>
#include <string_view>

// Byte-level BPE vocabularies spell each byte as one printable character: a space is U+0120, for example.
namespace candor {

void append_spelled(std::string_view bytes, std::string& spelling);
// A character outside the alphabet stands for itself.
void append_unspelled(std::string_view spelling, std::string& bytes);

}  // namespace candor
