// logits_probe MODEL DEVICE PROMPT_LENGTH TOKEN...
//
// Evaluates the first PROMPT_LENGTH tokens in batches of 70 and the rest one at a time. Writes the logits that follow
// the prompt and each later token to standard output, as rows of floats.

#include <cstdio>
#include <exception>
#include <string>
#include <vector>

#include "base/error.h"
#include "engine/engine.h"
#include "formats/model_file.h"

namespace candor {
namespace {

void print_logits(const std::vector<std::string>& arguments) {
  const std::size_t prompt_length = std::stoul(arguments.at(2));
  std::vector<Token> tokens;
  for (std::size_t i = 3; i < arguments.size(); ++i) tokens.push_back(std::stoi(arguments[i]));
  if (prompt_length == 0 || prompt_length > tokens.size()) throw Error("the prompt is empty or lacks tokens");

  const ModelFile file(arguments[0]);
  Engine engine(file, {.devices = {.id = arguments[1]}, .context = tokens.size(), .batch_rows = 70});
  Sequence sequence = engine.new_sequence();
  for (std::size_t end = prompt_length; end <= tokens.size(); ++end) {
    const Feed feed{&sequence, std::span(tokens).first(end).subspan(sequence.tokens().size())};
    engine.evaluate({&feed, 1}, [](std::size_t, std::size_t, std::span<const float> logits) {
      if (std::fwrite(logits.data(), logits.size_bytes(), 1, stdout) != 1) throw Error("cannot write the logits");
    });
  }
}

}  // namespace
}  // namespace candor

int main(int argc, char** argv) {
  try {
    candor::print_logits({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "error: {}\n", error.what());
    return 1;
  }
}
