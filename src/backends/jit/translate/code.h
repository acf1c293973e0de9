#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// The body of a kernel as it is written: one operation to a statement, with gotos between them.
namespace candor::jit {

// The types of the preludes. Integers, signed or not, and truth values are all words.
enum class Kind : std::uint8_t { word, real, address, pair, quad, real_sums, integer_sums };

// A variable plus a constant, or the constant alone. Carrying the constant along lets it end up in a load's
// instruction, where it costs nothing.
struct Scalar {
  std::uint32_t variable = 0;
  std::uint32_t bits = 0;
  Kind kind = Kind::word;  // How its bits are to be read, whatever the variable was declared as.

  bool is_constant() const { return variable == 0; }
  bool is(std::uint32_t number) const { return is_constant() && bits == number; }
  Scalar as(Kind other) const { return {variable, bits, other}; }
  bool operator==(const Scalar&) const = default;
};

inline Scalar constant(std::uint32_t bits) { return {0, bits}; }

using Value = std::vector<Scalar>;

class Code {
 public:
  // A place between statements, or the statement after it.
  using Place = std::size_t;

  // In a format, each {} stands for an operand. What is computed and never used is left out.
  Scalar compute(Kind kind, std::string format, Value operands);
  void perform(std::string format, Value operands = {});
  // The operands from which `format` computed the scalar. Empty if it was anything else.
  Value operands_of(const Scalar& scalar, std::string_view format) const;

  // A variable that jumps assign to.
  Scalar declare(Kind kind);
  // One that the caller declares: a parameter, or an array in shared memory.
  Scalar declare_outside(Kind kind);

  // It does nothing but its assignments until it is aimed.
  Place jump_if(const Scalar& condition);
  void aim(Place jump, std::string statement);
  void assign_on(Place jump, const Scalar& variable, const Scalar& value);
  // Takes back a jump that is always taken, if nothing has followed it.
  bool fall_through(Place jump);

  Place end() const { return statements_.size(); }
  void forget_from(Place place) { statements_.resize(place); }

  // The declarations and statements. After this, is_used() knows.
  std::string finish();
  bool is_used(const Scalar& scalar) const { return variables_[scalar.variable].is_used; }
  std::string text_of(const Scalar& scalar) const;

 private:
  struct Variable {
    Kind kind = Kind::word;
    bool is_outside = false;
    bool is_used = false;
    Place definition = ~Place{0};
  };

  struct Statement {
    std::string format;
    Value operands;  // A jump has one: its condition.
    std::uint32_t result = 0;
    bool is_jump = false;
    std::vector<std::pair<Scalar, Scalar>> assignments;
  };

  void find_used();
  std::string declarations() const;
  std::string text_of(const Statement& statement) const;

  std::vector<Variable> variables_{1};
  std::vector<Statement> statements_;
};

}  // namespace candor::jit
