#include <nlohmann/json.hpp>

#include "base/console.h"
#include "base/file.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/json.h"
#include "cli/model_flags.h"
#include "cli/text_input.h"
#include "formats/model_file.h"
#include "text/tokenizer.h"

namespace candor::cli {

void tokenize(Flags& flags) {
  ModelFlags model(flags);
  std::vector<std::string> texts;
  std::optional<std::string> file_path;
  bool from_input = false;
  bool only_ids = false;
  bool escapes = false;
  EncodeOptions options;
  flags.arguments("TEXT", "The text, taken byte for byte", texts);
  flags.heading("Text");
  flags.option("-p,--prompt", "TEXT", "The text", [&](const std::string& text) { texts.push_back(text); });
  flags.option("-f,--file", "FILE", "A file that holds the text", file_path);
  flags.toggle("--stdin", "Read the text from standard input", from_input);
  flags.toggle("-e,--escape", R"(Replace \n, \r, \t, \', \" and \\ in the text)", escapes);
  flags.toggle("--no-escape", "Do not (the default)", [&] { escapes = false; });
  flags.heading("Tokens");
  flags.toggle("--ids", "Print only the ids", only_ids);
  flags.toggle("--no-bos", "Do not add the BOS or EOS token that the model asks for",
               [&] { options.add_special = false; });
  flags.toggle("--no-parse-special", "Take a control token's spelling as ordinary text",
               [&] { options.parse_control = false; });
  flags.parse();

  const store::ModelRequest request = model.request(&texts);
  const std::size_t sources = texts.size() + (file_path ? 1 : 0) + (from_input ? 1 : 0);
  if (sources != 1) {
    throw flags.usage_error(fmt::format("{} texts were given; give one, in quotes or with -p, -f or --stdin", sources));
  }
  const ModelFile file(fetch_model(request).path);
  const Tokenizer tokenizer(file.metadata());
  std::string text = from_input  ? console::read_input(max_corpus_bytes)
                     : file_path ? read_file(*file_path, max_corpus_bytes)
                                 : texts[0];
  if (escapes) text = unescape(text);
  const std::vector<Token> tokens = tokenizer.encode(text, options);

  std::string list = "[";
  const char* separator = only_ids ? "" : "\n  ";
  for (const Token token : tokens) {
    list += std::exchange(separator, only_ids ? ", " : ",\n  ");
    list += only_ids ? std::to_string(token) : to_text({{"id", token}, {"piece", tokenizer.bytes(token)}});
    if (list.size() > MiB) console::print(std::exchange(list, {}));
  }
  console::print(list + (only_ids ? "]\n" : "\n]\n"));
  log::detail(fmt::format("{} tokens", tokens.size()));
}

}  // namespace candor::cli
