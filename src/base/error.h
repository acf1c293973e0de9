#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <string_view>

namespace candor {

// The one error type, caught at the command or request boundary. The cause is a lower-case phrase with the figures;
// the remedy, where there is one, is the way out, one option a line. what() holds both, the remedy indented.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& cause, const std::string& remedy = {});

  std::string cause() const;
  const std::string& remedy() const { return remedy_; }

  // The same error with "subject: " before its cause.
  Error about(std::string_view subject) const;

 private:
  std::size_t cause_length_;
  std::string remedy_;
};

// Text from a file or a server, made fit for a message: in quotes, escaped and cut to a readable length.
std::string quote(std::string_view text);

}  // namespace candor
