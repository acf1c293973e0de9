#pragma once

#include "text/jinja/budget.h"

namespace candor::jinja {

enum class LetterCase {
  lower,
  upper,
  capitalized,
  python_title,  // str.title(): a word starts after anything but a letter.
  jinja_title,   // The filter: a word starts after white space, a hyphen or an opening bracket.
};

MarkedText change_case(const MarkedText& text, LetterCase letter_case, Budget& budget);

}  // namespace candor::jinja
