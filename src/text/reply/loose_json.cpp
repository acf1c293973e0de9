#include "text/reply/loose_json.h"

#include <fmt/core.h>

#include <array>
#include <utility>

#include "base/from_chars.h"
#include "text/reply/family.h"
#include "text/utf8.h"

namespace candor::reply {
namespace {

constexpr int max_depth = 100;
constexpr std::string_view digits = "0123456789";
constexpr std::string_view escape_letters = "\"\\bfnrt/'";
constexpr std::string_view escaped_bytes = "\"\\\b\f\n\r\t/'";
constexpr std::size_t escapes_of_json = 7;  // The first so many are those that must be written.

std::optional<char32_t> read_code_unit(Cursor& cursor) {
  if (!cursor.take("u")) return std::nullopt;
  const std::array<char, 4> hex = {cursor.next(), cursor.next(), cursor.next(), cursor.next()};
  unsigned unit = 0;
  if (from_chars(hex.data(), hex.data() + hex.size(), unit, 16).ptr != hex.data() + hex.size()) return std::nullopt;
  return unit;
}

// After a backslash. One that starts no escape, as in a pattern's \d, stands for itself.
std::string read_escape(Cursor& cursor) {
  if (const std::size_t index = escape_letters.find(cursor.peek()); index != std::string_view::npos) {
    cursor.next();
    return {escaped_bytes[index]};
  }
  const std::size_t start = cursor.position();
  if (const auto unit = read_code_unit(cursor)) {
    if (*unit < 0xD800 || *unit > 0xDFFF) return to_utf8(*unit);
    const auto low = *unit < 0xDC00 && cursor.take("\\") ? read_code_unit(cursor) : std::nullopt;
    if (low && *low >= 0xDC00 && *low <= 0xDFFF) return to_utf8(0x10000 + ((*unit - 0xD800) << 10) + (*low - 0xDC00));
  }
  cursor.move_to(start);
  return "\\";
}

class Reader {
 public:
  Reader(Cursor& cursor, Keys keys) : cursor_(cursor), keys_(keys) {}

  bool value(int depth) {
    cursor_.skip_space();
    if (cursor_.take("{")) return items('{', "}", depth);
    if (cursor_.take("[")) return items('[', "]", depth);
    if (is_among(cursor_.peek(), "\"'<")) return string();
    return constant() || number();
  }

  std::string json;

 private:
  bool items(char open, std::string_view close, int depth) {
    if (depth == max_depth) return false;
    json += open;
    cursor_.skip_space();
    for (bool first = true; !cursor_.take(close); first = false) {
      if (!first) json += ',';
      if ((open == '{' && !key()) || !value(depth + 1)) return false;
      cursor_.skip_space();
      if (!cursor_.take(",") && !cursor_.sees(close)) return false;
      cursor_.skip_space();
    }
    json += close;
    return true;
  }

  bool key() {
    if (keys_ == Keys::bare_too && !is_among(cursor_.peek(), "\"'<")) {
      json += json_string(trim(cursor_.take_name(":,{}")));
    } else if (!string()) {
      return false;
    }
    cursor_.skip_space();
    json += ':';
    return cursor_.take(":");
  }

  bool string() {
    const auto text = read_string(cursor_);
    if (text) json += json_string(*text);
    return text.has_value();
  }

  bool constant() {
    static constexpr std::array<std::pair<std::string_view, std::string_view>, 3> spellings = {
        {{"true", "True"}, {"false", "False"}, {"null", "None"}}};
    for (const auto& [strict, python] : spellings) {
      if (!cursor_.take(strict) && !cursor_.take(python)) continue;
      json += strict;
      return true;
    }
    return false;
  }

  bool number() {
    const std::size_t begin = cursor_.position();
    cursor_.take("-");
    if (!cursor_.take("0") && cursor_.take_while(digits).empty()) return false;
    if (cursor_.take(".") && cursor_.take_while(digits).empty()) return false;
    if (cursor_.take("e") || cursor_.take("E")) {
      if (!cursor_.take("+")) cursor_.take("-");
      if (cursor_.take_while(digits).empty()) return false;
    }
    const std::string_view text = cursor_.between(begin, cursor_.position());
    json += text;
    double unused = 0;  // What a double cannot hold, other readers of JSON refuse.
    return from_chars(text.data(), text.data() + text.size(), unused).ec == std::errc();
  }

  Cursor& cursor_;
  Keys keys_;
};

std::optional<std::string> if_nothing_follows(std::optional<std::string> json, Cursor& cursor) {
  cursor.skip_space();
  return cursor.at_end() ? std::move(json) : std::nullopt;
}

}  // namespace

std::optional<std::string> read_json(Cursor& cursor, Keys keys) {
  Reader reader(cursor, keys);
  if (!reader.value(0)) return std::nullopt;
  return std::move(reader.json);
}

std::optional<std::string> read_string(Cursor& cursor, std::size_t max_bytes) {
  if (cursor.take(gemma_quote)) {
    const auto text = cursor.take_through(gemma_quote);
    if (!text || text->size() > max_bytes) return std::nullopt;
    return std::string(*text);
  }
  if (!is_among(cursor.peek(), "\"'")) return std::nullopt;
  const char quote = cursor.next();
  for (std::string text; text.size() <= max_bytes && !cursor.at_end();) {
    const char byte = cursor.next();
    if (byte == quote) return text;
    if (byte == '\\') {
      text += read_escape(cursor);
    } else {
      text += byte;
    }
  }
  return std::nullopt;
}

std::optional<std::string> whole_json(std::string_view text) {
  Cursor cursor(text, true);
  return if_nothing_follows(read_json(cursor), cursor);
}

std::optional<std::string> read_arguments(Cursor& cursor) {
  cursor.skip_space();
  if (cursor.sees("{")) return read_json(cursor);
  const auto text = read_string(cursor);
  return text && trim(*text).starts_with('{') ? whole_json(*text) : std::nullopt;
}

std::optional<std::string> whole_arguments(std::string_view text) {
  if (trim(text).empty()) return "{}";
  Cursor cursor(text, true);
  return if_nothing_follows(read_arguments(cursor), cursor);
}

std::string json_string(std::string_view text) {
  std::string json = "\"";
  for (const char byte : text) {
    if (byte != '"' && byte != '\\' && static_cast<unsigned char>(byte) >= ' ') {
      json += byte;
    } else if (const std::size_t index = escaped_bytes.find(byte); index < escapes_of_json) {
      json += {'\\', escape_letters[index]};
    } else {
      json += fmt::format("\\u{:04x}", static_cast<int>(byte));
    }
  }
  return json + '"';
}

}  // namespace candor::reply
