#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "base/units.h"

namespace candor::cli {

// For a prompt, a text to tokenize or a corpus. A million tokens are about 4 MiB.
inline constexpr std::uint64_t max_prompt_bytes = 16 * MiB;
inline constexpr std::uint64_t max_corpus_bytes = 256 * MiB;

inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

// Throws, naming `source`, unless `bytes` are UTF-8 without a NUL.
void check_utf8(std::string_view bytes, std::string_view source);

// Text as a person meant it, however it was saved: without a byte-order mark, with "\n" for "\r\n", and without the
// newline that ends the last line. What is not UTF-8 is an error that names `source`.
std::string clean_text(std::string_view bytes, std::string_view source);
std::string read_text_file(const std::filesystem::path& path);

// A document and the question about it, with a blank line between them if there are both.
std::string join_prompt(const std::string& document, const std::optional<std::string>& question);

// Replaces \n, \r, \t, \', \" and \\.
std::string unescape(std::string_view text);

}  // namespace candor::cli
