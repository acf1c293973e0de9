// Lets the Python tests compare src/text with jinja2, tokenizers and sentencepiece. Each line of input is a request in
// JSON, and is answered by a line with {"result": ...} or {"error": "..."}.
//
//   text_probe             {"template", "variables"}               the rendered text
//   text_probe MODEL.gguf  {"text"}                                the ids, without BOS or EOS
//                          {"template", "variables", "messages"}   the ids of the chat prompt

#include <iostream>
#include <optional>
#include <string>

#include "base/function_ref.h"
#include "formats/model_file.h"
#include "text/chat.h"
#include "text/jinja/json.h"
#include "text/jinja/print.h"
#include "text/tokenizer.h"

namespace candor {
namespace {

using jinja::Value;

// Friday, 7 March 2025, 14:05:09.
const jinja::RenderOptions at_fixed_time{.now = std::tm{.tm_sec = 9,
                                                        .tm_min = 5,
                                                        .tm_hour = 14,
                                                        .tm_mday = 7,
                                                        .tm_mon = 2,
                                                        .tm_year = 125,
                                                        .tm_wday = 5,
                                                        .tm_yday = 65}};

Value field(const Value& object, std::string_view name) {
  const Value* value = object.dict().find_name(name);
  return value != nullptr ? *value : Value();
}

Value tokenize(const Value& request, const Tokenizer& tokenizer, const Metadata& metadata) {
  std::vector<Token> tokens;
  if (const Value text = field(request, "text"); text.is(jinja::Kind::string)) {
    tokens = tokenizer.encode(text.view(), {.add_special = false});
  } else {
    const Value given = field(request, "messages");
    std::vector<Message> messages;
    for (const Value& message : given.items()) {
      Message& added = messages.emplace_back(Message{.role = std::string(field(message, "role").view())});
      for (const auto& [name, value] : message.dict().entries()) {
        if (name.view() != "role") added.fields.set(name, value);
      }
    }
    const Chat chat(tokenizer, metadata, field(request, "template").view());
    tokens = chat.encode(messages, {.variables = field(request, "variables").dict(), .render = at_fixed_time});
  }
  return jinja::List(tokens.begin(), tokens.end());
}

void serve(FunctionRef<Value(const Value& request)> answer) {
  const jinja::JsonStyle style{.item_separator = {",", Origin::message}, .key_separator = {":", Origin::message}};
  for (std::string line; std::getline(std::cin, line);) {
    jinja::Dict reply;
    try {
      reply.set("result", answer(jinja::parse_json(line)));
    } catch (const Error& error) {
      reply.set("error", error.what());
    }
    jinja::Budget unlimited(UINT64_MAX);
    std::cout << jinja::to_json(reply, style, unlimited).view() << '\n';
  }
}

void serve_templates() {
  serve([](const Value& request) -> Value {
    return jinja::Template(field(request, "template").view()).render(field(request, "variables").dict(), at_fixed_time);
  });
}

void serve_tokens(const char* path) {
  const ModelFile file(path);
  const Tokenizer tokenizer(file.metadata());
  serve([&](const Value& request) { return tokenize(request, tokenizer, file.metadata()); });
}

}  // namespace
}  // namespace candor

int main(int argc, char** argv) {
  std::ios::sync_with_stdio(false);
  if (argc > 1) {
    candor::serve_tokens(argv[1]);
  } else {
    candor::serve_templates();
  }
}
