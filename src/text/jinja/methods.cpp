#include <array>

#include "text/jinja/access.h"
#include "text/jinja/builtins.h"
#include "text/jinja/letter_case.h"
#include "text/jinja/operators.h"
#include "text/jinja/print.h"
#include "text/jinja/strings.h"

namespace candor::jinja {
namespace {

template <Ends ends>
Value strip_method(const Value& text, Call& call) {
  return strip(text.text(), call.take({}, nullptr), ends, call.budget());
}

template <LetterCase letter_case>
Value case_method(const Value& text, Call& call) {
  return change_case(text.text(), letter_case, call.budget());
}

template <Ends end>
bool has_affix(std::string_view text, std::string_view affix) {
  return end == Ends::left ? text.starts_with(affix) : text.ends_with(affix);
}

template <Ends end>
Value affix_method(const Value& text, Call& call) {
  const Value affixes = call.take("affix");
  for (const Value& affix : affixes.is(Kind::tuple) ? iterate(affixes, call.budget()) : List(1, affixes)) {
    call.budget().spend_on(affix);
    if (has_affix<end>(text.view(), affix.view())) return true;
  }
  return false;
}

template <Ends end>
Value remove_affix(const Value& text, Call& call) {
  const Value affix = call.take("affix");
  if (!has_affix<end>(text.view(), affix.view())) return text;
  const std::size_t begin = end == Ends::left ? affix.view().size() : 0;
  return text.text().slice(begin, begin + text.view().size() - affix.view().size());
}

template <Ends from>
Value split_method(const Value& text, Call& call) {
  const Value separator = call.take("sep", nullptr);
  const std::int64_t max_splits = call.take("maxsplit", -1).integer();
  if (from == Ends::left || (separator.is(Kind::none) && max_splits < 0))
    return split(text.text(), separator, max_splits, call.budget());
  if (separator.is(Kind::none)) throw unsupported("a limit without a separator");
  return split_from_right(text.text(), separator.text(), max_splits, call.budget());
}

Value splitlines_method(const Value& text, Call& call) {
  if (call.take("keepends", false).integer() != 0) throw unsupported("keeping the line endings");
  return split_lines(text.text(), call.budget());
}

template <Ends from>
Value find_substring(const Value& text, Call& call) {
  const Value sought = call.take("sub");
  spend_on_search(text.view(), sought.view(), call.budget());
  const std::size_t at = from == Ends::left ? text.view().find(sought.view()) : text.view().rfind(sought.view());
  return at == std::string_view::npos ? Value(-1) : Value(count_characters(text.view().substr(0, at)));
}

Value count_substring(const Value& text, Call& call) {
  return split(text.text(), call.take("sub").text(), -1, call.budget()).size() - 1;
}

Value replace_method(const Value& text, Call& call) {
  const Value from = call.take("old");
  const Value to = call.take("new");
  return replace(text.text(), from, to.text(), call.take({}, -1).integer(), call.budget());
}

Value join_method(const Value& separator, Call& call) {
  return join(iterate(call.take("iterable"), call.budget()), separator.text(), call.budget());
}

Value format_method(const Value& format, Call& call) {
  return format_braces(format.text(), call.take_positional(), call.take_keywords(), call.budget());
}

Value get(const Value& dict, Call& call) {
  const Value* found = dict.dict().find(call.take("key"));
  const Value fallback = call.take({}, nullptr);
  return found != nullptr ? *found : fallback;
}

Value values(const Value& dict, Call& call) {
  call.budget().spend(length(dict));
  List items;
  for (const Dict::Entry& entry : dict.dict().entries()) items.push_back(entry.second);
  return {std::move(items), Kind::view};
}

Value index_of_item(const Value& list, Call& call) {
  const Value sought = call.take("value");
  for (std::size_t i = 0; i < list.items().size(); ++i) {
    if (equal(list.items()[i], sought, call.budget())) return i;
  }
  throw Error("the value is not in the list");
}

Value count_item(const Value& list, Call& call) {
  const Value sought = call.take("value");
  std::size_t count = 0;
  for (const Value& item : list.items()) count += equal(item, sought, call.budget()) ? 1 : 0;
  return count;
}

constexpr std::array string_methods = {
    Builtin{"capitalize", case_method<LetterCase::capitalized>},
    Builtin{"count", count_substring},
    Builtin{"endswith", affix_method<Ends::right>},
    Builtin{"find", find_substring<Ends::left>},
    Builtin{"format", format_method},
    Builtin{"join", join_method},
    Builtin{"lower", case_method<LetterCase::lower>},
    Builtin{"lstrip", strip_method<Ends::left>},
    Builtin{"removeprefix", remove_affix<Ends::left>},
    Builtin{"removesuffix", remove_affix<Ends::right>},
    Builtin{"replace", replace_method},
    Builtin{"rfind", find_substring<Ends::right>},
    Builtin{"rsplit", split_method<Ends::right>},
    Builtin{"rstrip", strip_method<Ends::right>},
    Builtin{"split", split_method<Ends::left>},
    Builtin{"splitlines", splitlines_method},
    Builtin{"startswith", affix_method<Ends::left>},
    Builtin{"strip", strip_method<Ends::both>},
    Builtin{"title", case_method<LetterCase::python_title>},
    Builtin{"upper", case_method<LetterCase::upper>},
};

constexpr std::array dict_methods = {
    Builtin{"copy", [](const Value& dict, Call&) { return dict; }},
    Builtin{"get", get},
    Builtin{"items",
            [](const Value& dict, Call& call) { return Value(pairs(dict.dict(), call.budget()), Kind::view); }},
    Builtin{"keys", [](const Value& dict, Call& call) { return Value(iterate(dict, call.budget()), Kind::view); }},
    Builtin{"values", values},
};

constexpr std::array list_methods = {Builtin{"count", count_item}, Builtin{"index", index_of_item}};

// Each list of names has a space at both ends.
struct Methods {
  std::span<const Builtin> supported;
  std::string_view unsupported;
  std::string_view forbidden;  // Those that change the value: the sandbox makes them undefined.
};

Methods methods_of(const Value& subject) {
  if (subject.is(Kind::string)) {
    return {
        string_methods,
        " casefold center encode expandtabs format_map index isalnum isalpha isascii isdecimal isdigit isidentifier "
        "islower isnumeric isprintable isspace istitle isupper ljust maketrans partition rindex rjust rpartition "
        "swapcase translate zfill "};
  }
  if (subject.is(Kind::dict)) return {dict_methods, " fromkeys ", " clear pop popitem setdefault update "};
  if (subject.is(Kind::list)) return {list_methods, " copy ", " append clear extend insert pop remove reverse sort "};
  if (subject.is_indexed()) return {list_methods};
  return {};
}

bool is_listed(std::string_view names, std::string_view name) {
  if (name.empty() || name.find(' ') != std::string_view::npos) return false;
  for (std::size_t at = 0; (at = names.find(name, at + 1)) != std::string_view::npos;) {
    if (names[at - 1] == ' ' && names[at + name.size()] == ' ') return true;
  }
  return false;
}

class BoundMethod : public Object {
 public:
  BoundMethod(Value subject, std::string_view name, const Builtin* method)
      : subject_(std::move(subject)), name_(name), method_(method) {}

  std::string_view type_name() const override { return "method"; }
  bool is_callable() const override { return true; }
  int depth() const override { return subject_.depth(); }

  Value call(Call& call) override {
    if (method_ == nullptr || subject_.is_markup()) {
      throw unsupported(
          fmt::format("the method {} of a {}", name_, subject_.is_markup() ? "safe string" : subject_.type_name()));
    }
    call.budget().spend_on(subject_);
    try {
      Value result = method_->apply(subject_, call);
      call.finish();
      return result;
    } catch (const Error& error) {
      throw error.about(name_);
    }
  }

 private:
  Value subject_;
  std::string name_;
  const Builtin* method_;
};

}  // namespace

std::optional<Value> find_method(const Value& subject, std::string_view name) {
  const Methods methods = methods_of(subject);
  const Builtin* method = find_builtin(methods.supported, name);
  if (method != nullptr || is_listed(methods.unsupported, name))
    return Value(std::make_shared<BoundMethod>(subject, name, method));
  if (!is_listed(methods.forbidden, name)) return std::nullopt;
  return Value::undefined(fmt::format("a template may not change a {}, as {} would", subject.type_name(), name));
}

}  // namespace candor::jinja
