#include <cstddef>
#include <cstdint>

#include "base/error.h"
#include "text/jinja/json.h"
#include "text/jinja/template.h"

// The input is a template. It may be refused, but must not crash, leak or outlast its steps.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const candor::jinja::Value variables = candor::jinja::parse_json(R"({
    "bos_token": "<s>", "add_generation_prompt": true, "x": [1, -2.5, null, "Σß\n", {"a": []}],
    "tools": [{"function": {"name": "f", "description": "d", "parameters": {"properties": {"a": {"type": "string"}}}}}],
    "messages": [
      {"role": "system", "content": " Be brief. "},
      {"role": "user", "content": "Héllo 世界"},
      {"role": "assistant", "content": "<think>a</think>b",
       "tool_calls": [{"id": "123456789", "type": "function", "function": {"name": "f", "arguments": {"a": 1}}}]},
      {"role": "tool", "tool_call_id": "123456789", "content": "2"}]})");
  try {
    const candor::jinja::Template compiled({reinterpret_cast<const char*>(data), size});
    compiled.render(variables.dict(), {.now = std::tm{}, .max_steps = 20'000});
  } catch (const candor::Error&) {
    return 0;
  }
  return 0;
}
