#pragma once

#include "backends/jit/translate/code.h"

// Arithmetic on words, which is done at once as far as constants allow, and else written into the code.
namespace candor::jit {

Scalar add(Code& code, const Scalar& a, const Scalar& b);
Scalar multiply(Code& code, const Scalar& a, const Scalar& b);
Scalar select(Code& code, const Scalar& condition, const Scalar& if_true, const Scalar& if_false);
// Of four signed bytes with four.
Scalar dot_bytes(Code& code, const Scalar& a, const Scalar& b);

// For any of SPIR-V's instructions on two integers or two truth values.
bool is_integer_op(std::uint32_t op);
Scalar apply(Code& code, std::uint32_t op, const Scalar& a, const Scalar& b);

}  // namespace candor::jit
