#include "base/error.h"

#include <fmt/format.h>

namespace candor {
namespace {

std::string join(const std::string& cause, const std::string& remedy) {
  if (remedy.empty()) return cause;
  std::string message = cause + "\n  ";
  for (const char c : remedy) {
    message += c;
    if (c == '\n') message += "  ";
  }
  return message;
}

}  // namespace

Error::Error(const std::string& cause, const std::string& remedy)
    : std::runtime_error(join(cause, remedy)), cause_length_(cause.size()), remedy_(remedy) {}

std::string Error::cause() const { return std::string(std::string_view(what()).substr(0, cause_length_)); }

Error Error::about(std::string_view subject) const { return Error(fmt::format("{}: {}", subject, cause()), remedy_); }

std::string quote(std::string_view text) {
  constexpr std::size_t max_bytes = 100;
  // A copy, because fmt 9 reads up to three bytes past the end of a view that stops inside a UTF-8 sequence.
  std::string shown(text.substr(0, max_bytes));
  shown.reserve(shown.size() + 4);
  return fmt::format("{:?}{}", shown, text.size() > max_bytes ? "..." : "");
}

}  // namespace candor
