#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "gpu/dispatch.h"

// Turns one specialization of a shader into a kernel in the C that HIP, CUDA and OpenCL share, so that every GPU API
// runs the same kernels. It works by running the SPIR-V on unknown inputs: what the constants decide is done here, and
// the rest is written down. Calls, [[unroll]] loops and a thread's own arrays thereby vanish, which leaves the
// device's compiler little to do and no reason to use scratch memory.
//
// Beyond what GLSL asks, a shader must keep to these rules:
//   - A subgroup operation is reached by the whole subgroup or by none of it.
//   - An [[unroll]] loop has constant bounds.
//   - Buffers hold 32-bit numbers without padding.
//   - The left factor of a cooperative product is loaded by rows and the right by columns, from shared memory.
//   - If it writes to one binding only, no thread writes what another reads, or what it has yet to read itself.
// An instruction that the translator does not know is an Error, which the tests of every kernel would show.
namespace candor::jit {

// Which lane has which numbers of a cooperative matrix: see matrices.cpp.
enum class Fragments { none, gfx11, gfx12 };

struct Target {
  std::uint32_t subgroup_size = 1;
  Fragments fragments = Fragments::none;
};

// The words that a launch can pass: the dispatch's arguments, its first_y, and each binding's offset in bytes.
inline constexpr std::uint32_t first_y_word = std::tuple_size_v<decltype(gpu::Dispatch::arguments)>;
inline constexpr std::uint32_t first_offset_word = first_y_word + 1;
inline constexpr std::uint32_t launch_words = first_offset_word + gpu::Bindings::count;

struct Signature {
  std::string name;
  std::uint32_t threads = 0;
  // The kernel's parameters are the buffers of these bindings, and then these words.
  std::vector<std::uint32_t> bindings, words;
};

struct Translation {
  Signature signature;
  std::string source;  // It follows one of ../preludes.
};

Translation translate(const gpu::Specialization& specialization, const Target& target);

}  // namespace candor::jit
