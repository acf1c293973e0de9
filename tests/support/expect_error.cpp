#include "support/expect_error.h"

#include "base/error.h"

namespace candor::test {

testing::AssertionResult fails_with(FunctionRef<void()> action, std::string_view text) {
  try {
    action();
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(text) != std::string_view::npos) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "the error does not mention \"" << text << "\": " << error.what();
  }
  return testing::AssertionFailure() << "no error; expected one that mentions \"" << text << "\"";
}

}  // namespace candor::test
