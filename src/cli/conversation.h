#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "cli/run_options.h"
#include "engine/generate.h"
#include "formats/model_file.h"
#include "text/tokenizer.h"

namespace candor::cli {

// The model and the messages of one `candor run`. Everything but load() and answer() is quick, so that bad input is
// refused before any weights are read.
class Conversation {
 public:
  Conversation(const store::LocalModel& model, const RunOptions& options, bool chatting);

  // The messages so far and then `text`, as tokens. More than the context holds is an error.
  std::vector<Token> prompt_for(const std::string& text) const;

  // A `first` message that does not fit is refused before the model is loaded.
  void load(const std::optional<std::string>& first);

  // Prints the reply to `prompt`, which came from `text`, and remembers both. Ctrl-C, if it is being caught, ends it.
  void answer(const std::string& text, const std::vector<Token>& prompt);

  // Keeps only the system message.
  void clear();

 private:
  void check_length(std::size_t tokens, std::string_view bound) const;
  void check_size(std::string_view text) const;
  std::string ways_to_more_context() const;

  const RunOptions& options_;
  bool chatting_;
  std::string name_;
  ModelFile file_;
  std::uint32_t context_ceiling_;
  std::uint32_t context_;  // Before the load is planned, the most that it can turn out to be.
  Tokenizer tokenizer_;
  std::optional<Chat> chat_;  // Absent under --raw.
  Sampler sampler_;
  std::vector<Message> messages_;
  std::optional<Engine> engine_;
  std::optional<Sequence> sequence_;
  std::chrono::nanoseconds load_time_{};
};

}  // namespace candor::cli
