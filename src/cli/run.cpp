#include <algorithm>
#include <cctype>

#include "base/console.h"
#include "base/environment.h"
#include "base/log.h"
#include "base/signals.h"
#include "base/strings.h"
#include "cli/commands.h"
#include "cli/conversation.h"
#include "cli/line_editor.h"
#include "cli/model_flags.h"
#include "cli/text_input.h"

namespace candor::cli {
namespace {

using namespace std::chrono_literals;

constexpr const char* chat_help = "Ctrl-C stops a reply, /clear forgets the conversation, and Ctrl-D or /bye leaves.";

// Piped input, then what the command line gave.
std::optional<std::string> first_message(const RunOptions& options, bool on_terminal) {
  if (on_terminal) return options.prompt;
  if (!console::input_ready(2s)) log::info("waiting for standard input to end; add < /dev/null if there is none");
  const std::string piped = clean_text(console::read_input(max_prompt_bytes), "standard input");
  if (piped.empty() && !options.prompt) {
    throw Error("there is no prompt: standard input is empty and is not a terminal",
                "give one after the model, as in: candor run MODEL \"Why is the sky blue?\"");
  }
  return join_prompt(piped, options.prompt);
}

// "/clear" is meant as a command, and so are Ollama's with their arguments; "/usr/bin is full, why?" is not.
bool is_command(std::string_view line) {
  for (const char* ollamas : {"/set ", "/show ", "/load ", "/save "}) {
    if (line.starts_with(ollamas)) return true;
  }
  return line.starts_with('/') &&
         std::all_of(line.begin() + 1, line.end(), [](unsigned char c) { return std::isalpha(c) != 0 || c == '?'; });
}

// Returns whether there was a reply. A message that cannot be sent is reported, and the chat goes on.
bool take_turn(Conversation& conversation, const std::string& message) {
  ChatPrompt prompt;
  try {
    prompt = conversation.prompt_for(message);
  } catch (const Error& error) {
    log::error(error.what());
    return false;
  }
  try {
    conversation.answer(message, prompt);
  } catch (const ServerError& error) {
    log::error(error.what());
    return false;
  }
  console::draw("\n");
  return true;
}

void chat(Conversation& conversation, const RunOptions& options, const std::optional<std::string>& first) {
  const CtrlC ctrl_c;
  log::info(chat_help);
  if (first) take_turn(conversation, *first);
  LineEditor editor(options.no_history ? std::nullopt : std::optional(environment::data_folder() / "history"));
  while (true) {
    const LineEditor::Input input = editor.read();
    const std::string word = to_lower(trim(input.text));
    if (input.kind == LineEditor::Input::Kind::end || word == "/bye" || word == "/exit" || word == "/quit") return;
    if (input.kind == LineEditor::Input::Kind::ctrl_c) {
      log::info("Ctrl-D or /bye leaves.");
    } else if (word == "/clear") {
      conversation.clear();
      log::info("The conversation is forgotten.");
    } else if (is_command(word)) {
      if (word != "/help" && word != "/?") log::error(fmt::format("there is no command {}", word));
      console::draw(fmt::format("{}\n", chat_help));
    } else if (!word.empty() && take_turn(conversation, input.text) && options.single_turn) {
      return;
    }
  }
}

}  // namespace

void run(Flags& flags) {
  RunOptions options = parse_run_options(flags);
  const bool on_terminal = console::is_terminal(console::Stream::input);
  const bool goes_on = options.interactive && !options.single_turn;
  const bool chatting = on_terminal && (!options.prompt || goes_on);
  if (chatting && options.raw) throw flags.usage_error("--raw needs a prompt to continue");
  if (goes_on && !on_terminal) log::notice("there will be one reply and no chat: standard input is not a terminal");

  const store::LocalModel model = fetch_model(options.model);
  if (options.draft_model)
    options.engine.model.draft_model = std::make_shared<const ModelFile>(fetch_model(*options.draft_model).path);
  Conversation conversation(model, options, chatting);
  const std::optional<std::string> first = first_message(options, on_terminal);
  if (first && first->empty() && !options.raw) throw flags.usage_error("the prompt is empty");
  conversation.load(first);
  if (chatting) return chat(conversation, options, first);
  conversation.answer(*first, conversation.prompt_for(*first));
}

}  // namespace candor::cli
