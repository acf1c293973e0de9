#pragma once

#include <cstddef>
#include <cstdint>
#include <ctime>
#include <memory>
#include <optional>
#include <string_view>

#include "text/jinja/value.h"
#include "text/marked_text.h"

namespace candor::jinja {

struct Block;

inline constexpr std::size_t max_template_bytes = std::size_t{1} << 20;

struct RenderOptions {
  std::optional<std::tm> now;            // For strftime_now; the local time if absent.
  std::uint64_t max_steps = 20'000'000;  // See Budget.
};

// A Jinja template that renders as Python's jinja2 does when transformers configures it. What it does not support is
// an Error, like every other fault, and names the line. Any number of threads may share it.
class Template {
 public:
  // `source` may have a byte-order mark and any kind of line ending.
  explicit Template(std::string_view source);

  MarkedText render(const Dict& variables, const RenderOptions& options = {}) const;

 private:
  std::shared_ptr<const Block> root_;
};

}  // namespace candor::jinja
