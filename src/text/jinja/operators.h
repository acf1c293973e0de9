#pragma once

#include <string_view>

#include "text/jinja/budget.h"

// Python's operators, named as a template writes them.
namespace candor::jinja {

// + - * / // % ** and Jinja's ~.
Value calculate(std::string_view op, const Value& a, const Value& b, Budget& budget);
Value negate(const Value& value);

// == != < <= > >= in, not in.
bool compare(std::string_view op, const Value& a, const Value& b, Budget& budget);
bool equal(const Value& a, const Value& b, Budget& budget);
bool less(const Value& a, const Value& b, Budget& budget);

}  // namespace candor::jinja
