#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

// The three standard streams. Nothing is buffered.
namespace candor::console {

enum class Stream { input, output, error };

// Once, at the start: has a terminal take UTF-8 and escape sequences until the program exits.
void prepare();

bool is_terminal(Stream stream);

// The width of the terminal on standard error, or 80.
unsigned columns();

// Writes a result to standard output. A failure is an Error; a reader that has left is Stopped.
void print(std::string_view text);

// Writes to standard error as it is, for prompts and progress. Messages go through `log`.
void draw(std::string_view text);

// Whether a read of standard input would return, with bytes or with its end, within `patience`.
bool input_ready(std::chrono::milliseconds patience);

// Waits for bytes of standard input, and returns how many came; none at its end.
std::size_t read_some(std::span<char> buffer);

// All of standard input. More than `limit_bytes` is an error.
std::string read_input(std::uint64_t limit_bytes);

}  // namespace candor::console
