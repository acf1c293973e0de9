#include <fmt/chrono.h>

#include <array>

#include "base/local_time.h"
#include "text/jinja/access.h"
#include "text/jinja/builtins.h"
#include "text/jinja/print.h"

namespace candor::jinja {
namespace {

constexpr std::size_t max_range = 100'000;  // As in Jinja's sandbox.
constexpr std::size_t max_raised_bytes = 1000;
constexpr std::uint64_t steps_per_entry = 4;

Value range(Call& call) {
  const List bounds = call.take_positional();
  if (bounds.empty() || bounds.size() > 3) throw Error("range takes one to three arguments");
  const std::int64_t stop = bounds[bounds.size() == 1 ? 0 : 1].integer();
  const std::int64_t step = bounds.size() == 3 ? bounds[2].integer() : 1;
  if (step == 0) throw Error("the step of a range is zero");
  List items;
  for (std::int64_t at = bounds.size() == 1 ? 0 : bounds[0].integer(); step > 0 ? at < stop : at > stop;) {
    if (items.size() == max_range) throw Error(fmt::format("the range is longer than the limit of {}", max_range));
    call.budget().spend(1);
    items.emplace_back(at);
    if (__builtin_add_overflow(at, step, &at)) break;
  }
  return {std::move(items), Kind::range};
}

Dict collect_entries(Call& call) {
  Dict dict;
  const auto add = [&](const Value& key, const Value& value) {
    call.budget().spend(steps_per_entry);
    call.budget().spend_on(key);
    dict.set(key, value);
  };
  if (const auto source = call.take_optional({})) {
    for (const Value& pair : source->is(Kind::dict) ? pairs(source->dict(), call.budget()) : List(source->items())) {
      const List parts = iterate(pair, call.budget());
      if (parts.size() != 2) throw Error("a dict is made of pairs");
      add(parts[0], parts[1]);
    }
  }
  const Dict keywords = call.take_keywords();
  for (const auto& [key, value] : keywords.entries()) add(key, value);
  return dict;
}

[[noreturn]] void raise_exception(Call& call) {
  const Value message = to_string(call.take("message"), call.budget());
  const MarkedText shown = to_repr(std::string(message.view().substr(0, max_raised_bytes)), call.budget());
  throw Error(fmt::format("the template raised {}", shown.view()));
}

// As glibc writes it, which Python's strftime calls on Linux. Windows's C library lacks half of these.
std::string time_field(const std::tm& time, std::string_view field) {
  const char letter = field.back();
  const bool is_spaced = letter == 'k' || letter == 'l';
  std::string text = fmt::format(fmt::runtime(fmt::format("{{:%{}}}", letter == 'k'   ? 'H'
                                                                      : letter == 'l' ? 'I'
                                                                                      : letter)),
                                 time);
  if (is_spaced && text[0] == '0') text[0] = ' ';
  if (field[1] == '-' && text.find_first_not_of(" 0123456789") == std::string::npos)
    text.erase(0, std::min(text.find_first_not_of(" 0"), text.size() - 1));
  return text;
}

Value format_time(const std::tm& time, Call& call) {
  const Value format = call.take("format");
  call.budget().spend_on_characters(format.text());
  const std::string_view source = format.view();
  MarkedText out;
  std::size_t done = 0;
  for (std::size_t at = 0; (at = source.find('%', done)) != std::string_view::npos;) {
    const std::string field(source.substr(at, source.substr(at, 2) == "%-" ? 3 : 2));
    // Python treats the others, such as %f and %z, differently from C.
    if (field.size() < 2 ||
        std::string_view("aAbBcCdDeFhHIjklmMpRSTuUVwWxXyY%").find(field.back()) == std::string_view::npos) {
      throw unsupported(fmt::format("the time format {}", quote(field)));
    }
    out.append(format.text(), done, at);
    done = at + field.size();
    out.append(time_field(time, field), format.text().origin(at, done));
  }
  out.append(format.text(), done, source.size());
  return out;
}

}  // namespace

class Globals::Namespace : public Object {
 public:
  std::string_view type_name() const override { return "namespace"; }

  std::optional<Value> attribute(std::string_view name) override {
    const Value* value = entries_.find_name(name);
    return value != nullptr ? std::optional(*value) : std::nullopt;
  }

  void assign(const Value& name, const Value& value) override {
    if (name.view().starts_with('_'))
      throw Error(fmt::format("a namespace cannot hold {}: it starts with _", quote(name.view())));
    entries_.set(name, value);
  }

  void clear() { entries_ = {}; }

 private:
  Dict entries_;
};

class Globals::Function : public Object {
 public:
  Function(Globals& globals, std::string_view name) : globals_(globals), name_(name) {}

  std::string_view type_name() const override { return "function"; }
  bool is_callable() const override { return true; }

  Value call(Call& call) override {
    if (name_ == "range") return range(call);
    if (name_ == "dict") return collect_entries(call);
    if (name_ == "namespace") return globals_.make_namespace(call);
    if (name_ == "raise_exception") raise_exception(call);
    if (name_ == "strftime_now")
      return format_time(globals_.now_ ? *globals_.now_ : local_time(std::time(nullptr)), call);
    throw unsupported(fmt::format("the function {}", name_));
  }

 private:
  Globals& globals_;
  std::string_view name_;
};

Globals::~Globals() {
  for (const auto& space : namespaces_) space->clear();
}

std::optional<Value> Globals::find(std::string_view name) {
  for (const std::string_view known :
       {"range", "dict", "namespace", "raise_exception", "strftime_now", "cycler", "joiner", "lipsum"}) {
    if (name == known) return Value(std::make_shared<Function>(*this, known));
  }
  return std::nullopt;
}

Value Globals::make_namespace(Call& call) {
  call.budget().spend(2 * steps_per_entry);
  const Dict entries = collect_entries(call);
  const auto& space = namespaces_.emplace_back(std::make_shared<Namespace>());
  for (const auto& [name, value] : entries.entries()) space->assign(name, value);
  return Value(space);
}

}  // namespace candor::jinja
