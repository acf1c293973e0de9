#include "engine/embed.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/console.h"
#include "base/strings.h"
#include "cli/commands.h"
#include "cli/engine_flags.h"
#include "cli/model_flags.h"
#include "cli/text_input.h"
#include "formats/model_file.h"
#include "models/model.h"
#include "text/tokenizer.h"

namespace candor::cli {
namespace {

constexpr std::size_t texts_per_step = 32;

Pooling parse_pooling(std::string_view name) {
  if (equal_ignoring_case(name, "mean")) return Pooling::mean;
  if (equal_ignoring_case(name, "cls")) return Pooling::first;
  if (equal_ignoring_case(name, "last")) return Pooling::last;
  throw Error(fmt::format("{} is not mean, cls or last", quote(name)));
}

bool parse_normalization(std::string_view value) {
  if (value != "2" && value != "-1")
    throw Error(fmt::format("{} is not 2, for unit length, or -1, for none", quote(value)));
  return value == "2";
}

void append_lines(const std::string& document, std::vector<std::string>& texts) {
  for (const std::string_view line : split(document, '\n')) {
    if (!trim(line).empty()) texts.emplace_back(line);
  }
}

std::string json_list(std::span<const float> embedding, bool normalize) {
  const double length = std::sqrt(std::inner_product(embedding.begin(), embedding.end(), embedding.begin(), 0.0));
  std::vector<std::string> numbers;
  for (const float value : embedding)
    numbers.push_back(fmt::format("{}", normalize && length > 0 ? static_cast<float>(value / length) : value));
  return "[" + join(numbers, ", ") + "]\n";
}

}  // namespace

void embed(Flags& flags) {
  ModelFlags model_flags(flags);
  std::vector<std::string> texts;
  std::optional<std::string> path;
  std::optional<Pooling> pooling;
  bool normalize = true;
  flags.arguments("TEXT", "Texts; without any, the lines of standard input", texts);
  flags.heading("Texts");
  flags.option("-p,--prompt", "TEXT", "A text", [&](const std::string& text) { texts.push_back(text); });
  flags.option("-f,--file", "FILE", "A file with a text on each line that is not blank", path);
  flags.heading("Embeddings");
  flags.option("--pooling", "mean|cls|last", "How a text's tokens become one (as the file says)",
               [&](const std::string& name) { pooling = parse_pooling(name); });
  flags.option("--embd-normalize", "2|-1", "Scale to unit length, or not at all (2)",
               [&](const std::string& value) { normalize = parse_normalization(value); });
  EngineFlags engine_flags(flags);
  flags.parse();
  EngineSettings settings = engine_flags.choice().settings();
  settings.model.embeddings = true;
  settings.model.pooling = pooling;

  const store::ModelRequest request = model_flags.request(&texts);
  for (const std::string& text : texts) check_utf8(text, "a text");
  if (path) {
    append_lines(read_text_file(*path), texts);
  } else if (texts.empty()) {
    append_lines(clean_text(console::read_input(max_prompt_bytes), "standard input"), texts);
  }
  if (texts.empty()) throw flags.usage_error("there is no text to embed");

  const store::LocalModel model = fetch_model(request);
  const ModelFile file(model.path);
  const std::size_t ceiling = build_model(file, settings.model).context_ceiling;
  const Tokenizer tokenizer(file.metadata());
  std::vector<std::vector<Token>> tokens;
  std::size_t context = settings.batch_rows;
  for (const std::string& text : texts)
    context = std::max(context, tokens.emplace_back(tokenizer.encode(text, {.parse_control = false})).size());

  settings.context = std::min(context, ceiling);
  settings.sequences = std::min(texts.size(), texts_per_step);
  Engine engine(file,
                plan_exact_context(model, file, settings, "the tokens of the longest text, or -ub if that is more"));
  announce(model.name, engine);
  candor::embed(engine, tokens, [&](std::size_t /*index*/, std::span<const float> embedding) {
    console::print(json_list(embedding, normalize));
  });
}

}  // namespace candor::cli
