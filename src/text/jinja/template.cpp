#include "text/jinja/template.h"

#include "base/units.h"
#include "text/jinja/interpreter.h"

namespace candor::jinja {

Template::Template(std::string_view source) {
  if (source.size() > max_template_bytes) {
    throw Error(
        fmt::format("the template has {} bytes; the limit is {}", source.size(), format_bytes(max_template_bytes)));
  }
  root_ = std::make_shared<Block>(parse(source));
}

MarkedText Template::render(const Dict& variables, const RenderOptions& options) const {
  return Interpreter(variables, options).render(*root_);
}

}  // namespace candor::jinja
