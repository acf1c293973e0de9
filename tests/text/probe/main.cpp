// Lets the Python tests compare src/text with jinja2, tokenizers and sentencepiece. Each line of input is a request in
// JSON, and is answered by a line with {"result": ...} or {"error": "..."}.
//
//   text_probe             {"template", "variables"}               the rendered text
//                          {"pre_tokenizer", "text"}               the words
//   text_probe MODEL.gguf  {"text"}                                the ids, without BOS or EOS
//                          {"ids"}                                 their text
//                          {"template", "variables", "messages"}   the ids of the chat prompt

#include <iostream>
#include <string>

#include "base/function_ref.h"
#include "formats/model_file.h"
#include "text/chat.h"
#include "text/jinja/json.h"
#include "text/jinja/print.h"
#include "text/tokenizer.h"
#include "text/word_splitter.h"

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

Value answer(const Value& request) {
  if (const Value source = field(request, "template"); source.is(jinja::Kind::string))
    return jinja::Template(source.view()).render(field(request, "variables").dict(), at_fixed_time);
  jinja::List words;
  WordSplitter(pre_tokenizer_named(field(request, "pre_tokenizer").view()))
      .split(field(request, "text").view(), [&](std::string_view word) { words.emplace_back(std::string(word)); });
  return words;
}

std::vector<Message> to_messages(const Value& list) {
  std::vector<Message> messages;
  for (const Value& message : list.items()) {
    Message& added = messages.emplace_back(Message{.role = std::string(field(message, "role").view())});
    for (const auto& [name, value] : message.dict().entries()) {
      if (name.view() == "content" && value.is(jinja::Kind::string)) {
        added.content = value.view();
      } else if (name.view() != "role") {
        added.fields.set(name, value);
      }
    }
  }
  return messages;
}

Value answer(const Value& request, const Tokenizer& tokenizer, const Metadata& metadata) {
  if (const Value ids = field(request, "ids"); ids.has_items()) {
    std::string text;
    for (const Value& id : ids.items()) text += tokenizer.bytes(static_cast<Token>(id.integer()));
    return text;
  }
  const Value text = field(request, "text");
  const std::vector<Token> tokens =
      text.is(jinja::Kind::string)
          ? tokenizer.encode(text.view(), {.add_special = false})
          : Chat(tokenizer, metadata, field(request, "template").view())
                .encode(to_messages(field(request, "messages")),
                        {.variables = field(request, "variables").dict(), .render = at_fixed_time});
  return jinja::List(tokens.begin(), tokens.end());
}

void serve(FunctionRef<Value(const Value& request)> respond) {
  const jinja::JsonStyle style{.item_separator = {",", Origin::message}, .key_separator = {":", Origin::message}};
  for (std::string line; std::getline(std::cin, line);) {
    jinja::Dict reply;
    try {
      reply.set("result", respond(jinja::parse_json(line)));
    } catch (const Error& error) {
      reply.set("error", error.what());
    }
    jinja::Budget unlimited(UINT64_MAX);
    std::cout << jinja::to_json(reply, style, unlimited).view() << '\n' << std::flush;
  }
}

}  // namespace
}  // namespace candor

int main(int argc, char** argv) {
  std::ios::sync_with_stdio(false);
  if (argc == 1) {
    candor::serve([](const auto& request) { return candor::answer(request); });
  } else {
    const candor::ModelFile file(argv[1]);
    const candor::Tokenizer tokenizer(file.metadata());
    candor::serve([&](const auto& request) { return candor::answer(request, tokenizer, file.metadata()); });
  }
}
