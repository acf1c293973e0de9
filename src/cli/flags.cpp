#include "cli/flags.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cctype>
#include <map>

#include "base/console.h"
#include "base/log.h"
#include "base/strings.h"

namespace candor::cli {
namespace {

// CLI11 has no names like "-ngl", so it knows each flag by its last spelling, with two dashes.
std::string cli11_name(const std::vector<std::string>& names) {
  return "--" + names.back().substr(names.back().find_first_not_of('-'));
}

// CLI11 2.4 refuses an argument that is named as the help shows it, such as "[OUT] TYPE".
std::string letters_of(std::string name) {
  std::erase_if(name, [](unsigned char c) { return std::isalpha(c) == 0; });
  return name;
}

// "-1" and "- a list item" are not flags.
bool looks_like_flag(std::string_view word) {
  const std::size_t dashes = word.find_first_not_of('-');
  return (dashes == 1 || dashes == 2) && std::isalpha(static_cast<unsigned char>(word[dashes])) != 0;
}

// Shows every spelling of a flag, which parse() leaves in the option's type name.
class HelpFormatter : public CLI::Formatter {
 public:
  HelpFormatter() { column_width(40); }
  std::string make_option_name(const CLI::Option* option, bool /*is_positional*/) const override {
    return option->get_type_name();
  }
  std::string make_option_opts(const CLI::Option* /*option*/) const override { return {}; }
};

}  // namespace

std::string spellings(std::string_view names) {
  std::string text(names);
  std::replace(text.begin(), text.end(), ',', '/');
  return text;
}

Flags::Flags(std::string command, std::string summary, std::vector<std::string> words)
    : command_(std::move(command)), summary_(std::move(summary)), words_(std::move(words)) {}

void Flags::argument(std::string name, std::string help, std::string& target) {
  arguments_.push_back(
      {std::move(name), std::move(help), Argument::Count::one, [&target](const std::string& word) { target = word; }});
}

void Flags::argument(std::string name, std::string help, std::optional<std::string>& target) {
  arguments_.push_back({std::move(name), std::move(help), Argument::Count::optional,
                        [&target](const std::string& word) { target = word; }});
}

void Flags::arguments(std::string name, std::string help, std::vector<std::string>& target) {
  arguments_.push_back({std::move(name), std::move(help), Argument::Count::any,
                        [&target](const std::string& word) { target.push_back(word); }});
}

void Flags::heading(std::string title) { heading_ = std::move(title); }

void Flags::toggle(std::string_view names, std::string help, bool& target) {
  toggle(names, std::move(help), [&target] { target = true; });
}

void Flags::toggle(std::string_view names, std::string help, std::function<void()> action) {
  option(names, "", std::move(help), [action = std::move(action)](const std::string& /*value*/) { action(); });
}

void Flags::option(std::string_view names, std::string value_name, std::string help, Take take) {
  option_or_toggle(names, std::move(value_name), std::move(help), nullptr, std::move(take));
}

void Flags::option(std::string_view names, std::string value_name, std::string help,
                   std::optional<std::string>& target) {
  option(names, std::move(value_name), std::move(help), [&target](const std::string& value) { target = value; });
}

void Flags::option_or_toggle(std::string_view names, std::string value_name, std::string help,
                             bool (*is_value)(std::string_view), Take take) {
  const std::vector<std::string_view> each = split(names, ',');
  flags_.push_back(
      {{each.begin(), each.end()}, std::move(value_name), std::move(help), heading_, std::move(take), is_value});
}

Error Flags::usage_error(const std::string& cause) const {
  return Error(cause, fmt::format("see `candor {} --help`", command_));
}

const Flags::Flag& Flags::find(std::string_view name) const {
  // llama.cpp takes --top_k for --top-k.
  std::string spelling(name);
  std::replace(spelling.begin(), spelling.end(), '_', '-');
  for (const Flag& flag : flags_) {
    if (std::count(flag.names.begin(), flag.names.end(), spelling) != 0) return flag;
  }
  throw usage_error(fmt::format("`candor {}` has no flag {}", command_, quote(name)));
}

// llama.cpp's grammar in CLI11's terms: each flag and its value, then "--" and all other words.
std::vector<std::string> Flags::respelled_words() const {
  std::vector<std::string> respelled;
  std::vector<std::string> others;
  auto word = words_.begin();
  for (; word != words_.end() && *word != "--"; ++word) {
    if (!looks_like_flag(*word)) {
      others.push_back(*word);
      continue;
    }
    const std::size_t equals = word->find('=');
    const std::string name = word->substr(0, equals);
    const Flag& flag = find(name);
    const bool has_next = word + 1 != words_.end();
    respelled.push_back(cli11_name(flag.names));
    if (flag.value_name.empty()) {
      if (equals != std::string::npos) throw usage_error(fmt::format("{} takes no value", name));
    } else if (equals != std::string::npos) {
      respelled.push_back(word->substr(equals + 1));
    } else if (flag.is_value != nullptr && !(has_next && flag.is_value(word[1]))) {
      respelled.emplace_back("on");
    } else if (has_next) {
      respelled.push_back(*++word);
    } else {
      throw usage_error(fmt::format("{} needs a value: {}", name, flag.value_name));
    }
  }
  respelled.emplace_back("--");
  respelled.insert(respelled.end(), others.begin(), others.end());
  if (word != words_.end()) respelled.insert(respelled.end(), word + 1, words_.end());
  return respelled;
}

// These stay out of CLI11's lists, which would take a word in square brackets apart. The first is the "--".
void Flags::take_extra_words(const std::vector<std::string>& words) const {
  const bool wanted = !arguments_.empty() && arguments_.back().count == Argument::Count::any;
  for (std::size_t i = 1; i < words.size(); ++i) {
    if (!wanted) throw usage_error(fmt::format("unexpected argument {}", quote(words[i])));
    arguments_.back().take(words[i]);
  }
}

void Flags::parse() {
  heading("Messages");
  toggle("-v,--verbose", "Say more on standard error", [] { log::set_verbosity(log::Verbosity::verbose); });
  toggle("--log-disable", "Show only errors and notices", [] { log::set_verbosity(log::Verbosity::quiet); });
  toggle("-h,--help", "Show this help", [] {});

  CLI::App app(summary_, "candor " + command_);
  app.formatter(std::make_shared<HelpFormatter>())->allow_extras()->set_help_flag();
  std::map<const CLI::Option*, const Argument*> arguments;
  for (const Argument& argument : arguments_) {
    const std::string shown = argument.name + (argument.count == Argument::Count::any ? "..." : "");
    CLI::Option* option = app.add_option(letters_of(argument.name))->description(argument.help)->type_name(shown);
    arguments[option->group("Arguments")->required(argument.count == Argument::Count::one)] = &argument;
  }
  std::map<const CLI::Option*, const Flag*> flags;
  for (const Flag& flag : flags_) {
    const std::string name = cli11_name(flag.names);
    CLI::Option* option = &flag == &flags_.back()   ? app.set_help_flag(name)
                          : flag.value_name.empty() ? app.add_flag(name)
                                                    : app.add_option(name);
    option->description(flag.help)->type_name(join(flag.names, ", ") + " " + flag.value_name);
    flags[option->group(flag.heading)->take_all()] = &flag;
  }

  const std::vector<std::string> words = respelled_words();
  try {
    app.parse(std::vector<std::string>(words.rbegin(), words.rend()));
  } catch (const CLI::CallForHelp&) {
    console::print(app.help());
    throw Answered();
  } catch (const CLI::ParseError& error) {
    throw usage_error(error.what());
  }

  std::map<const CLI::Option*, std::size_t> values_taken;
  for (const CLI::Option* option : app.parse_order()) {
    const std::string& value = option->results().at(values_taken[option]++);
    if (arguments.contains(option)) {
      arguments[option]->take(value);
      continue;
    }
    try {
      flags[option]->take(value);
    } catch (const Error& error) {
      throw error.about(join(flags[option]->names, "/"));
    }
  }
  take_extra_words(app.remaining());
}

}  // namespace candor::cli
