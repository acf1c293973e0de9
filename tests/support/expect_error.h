#pragma once

#include <gtest/gtest.h>

#include <string_view>

#include "base/function_ref.h"

namespace candor::test {

// Succeeds if `action` throws an Error whose message, cause or remedy, contains `text`.
testing::AssertionResult fails_with(FunctionRef<void()> action, std::string_view text);

}  // namespace candor::test

#define EXPECT_ERROR(statement, text) EXPECT_TRUE(::candor::test::fails_with([&] { statement; }, text))
