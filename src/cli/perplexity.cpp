#include <algorithm>
#include <cmath>

#include "base/console.h"
#include "base/file.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/engine_flags.h"
#include "cli/model_flags.h"
#include "cli/progress.h"
#include "cli/statistics.h"
#include "cli/text_input.h"
#include "cli/values.h"
#include "formats/model_file.h"
#include "text/tokenizer.h"

// The method is llama-perplexity's, so that figures for one file can be compared: the text is cut into chunks of the
// context's length, each starts afresh, and only the second half of each is scored.
namespace candor::cli {
namespace {

constexpr std::uint32_t logit_rows_per_step = 64;

// -log of the probability that `logits` give `token`.
double surprise(std::span<const float> logits, Token token) {
  const float highest = *std::max_element(logits.begin(), logits.end());
  double mass = 0;
  for (const float logit : logits) mass += std::exp(logit - highest);
  return std::log(mass) - (logits[token] - highest);
}

void score_chunk(Engine& engine, std::span<const Token> chunk, std::optional<Token> bos, Statistics& surprises) {
  std::vector<Token> input(chunk.begin(), chunk.end());
  if (bos) input[0] = *bos;
  Sequence sequence = engine.new_sequence();
  const Feed feed{&sequence, input, input.size() - input.size() / 2};
  engine.evaluate({&feed, 1}, [&](std::size_t, std::size_t index, std::span<const float> logits) {
    if (index + 1 < chunk.size()) surprises.add(surprise(logits, chunk[index + 1]));
  });
}

std::vector<Token> read_corpus(const std::string& path, const Tokenizer& tokenizer) {
  std::string text = read_file(path, max_corpus_bytes);
  if (text.starts_with(byte_order_mark) || text.find("\r\n") != std::string::npos) {
    log::notice(
        fmt::format("{} has a byte-order mark or CRLF line ends, which are scored as llama-perplexity does", path));
  }
  if (text.ends_with('\n')) text.pop_back();
  return tokenizer.encode(text, {.parse_control = false});
}

}  // namespace

void perplexity(Flags& flags) {
  ModelFlags model_flags(flags);
  std::optional<std::string> path;
  std::uint32_t context = 512;
  std::size_t chunks = max_count;
  flags.heading("Text");
  flags.option("-f,--file", "FILE", "The text to score", path);
  flags.option("-c,--ctx-size", "N", "Tokens in a chunk (512)",
               [&](const std::string& value) { context = parse_count(value, 4); });
  flags.option("--chunks", "N", "Score at most this many chunks (-1: all)",
               [&](const std::string& value) { chunks = value == "-1" ? max_count : parse_count(value, 1); });
  EngineFlags engine_flags(flags);
  flags.parse();
  EngineSettings settings = engine_flags.choice().settings();
  const store::ModelRequest request = model_flags.request();
  if (!path) throw flags.usage_error("there is no text to score; name a file with -f");

  const store::LocalModel model = fetch_model(request);
  const ModelFile file(model.path);
  const Tokenizer tokenizer(file.metadata());
  const std::vector<Token> tokens = read_corpus(*path, tokenizer);
  if (tokens.size() < context) {
    throw Error(fmt::format("{} has {} tokens, and one chunk needs {}", *path, tokens.size(), context),
                "use a longer text or a smaller -c");
  }
  chunks = std::min(chunks, tokens.size() / context);

  settings.context = context;
  settings.output_rows = std::min(logit_rows_per_step, settings.batch_rows);
  Engine engine(file, plan_exact_context(model, file, settings));
  announce(model.name, engine);

  Statistics surprises;
  Progress progress(Progress::Unit::count);
  for (std::size_t chunk = 0; chunk < chunks; ++chunk) {
    progress.update("chunks", chunk, chunks);
    score_chunk(engine, std::span(tokens).subspan(chunk * context, context),
                tokenizer.adds_bos() ? tokenizer.bos() : std::nullopt, surprises);
    if (log::verbosity() == log::Verbosity::verbose) progress.end_line();
    log::detail(fmt::format("[{}]{:.4f}", chunk + 1, std::exp(surprises.mean())));
  }
  progress.update("chunks", chunks, chunks);
  const double estimate = std::exp(surprises.mean());
  console::print(
      fmt::format("Final estimate: PPL = {:.4f} +/- {:.5f}\n", estimate, estimate * surprises.standard_error()));
}

}  // namespace candor::cli
