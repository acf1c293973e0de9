#include <algorithm>
#include <array>
#include <cmath>

#include "backends/cpu/attention.h"
#include "base/arithmetic.h"

namespace candor::cpu {
namespace {

// A cache line of transposed keys spans this many positions, so threads seldom write the same line.
constexpr std::size_t task_rows = 32;

// The rotation of one position, shared by all its heads.
class Rotation {
 public:
  Rotation(const Rope& rope, const float* frequencies, std::size_t position) : rope_(rope) {
    for (std::size_t pair = 0; pair < rope.dimensions / 2; ++pair) {
      const float angle = static_cast<float>(position) * frequencies[pair];
      cosines_[pair] = std::cos(angle) * rope.magnitude;
      sines_[pair] = std::sin(angle) * rope.magnitude;
    }
  }

  void turn(float* head) const {
    if (rope_.pairs == RopePairs::adjacent) {
      turn<2>(head, head + 1);
    } else {
      turn<1>(head, head + rope_.dimensions / 2);
    }
  }

 private:
  template <std::size_t Stride>
  void turn(float* firsts, float* seconds) const {
    for (std::size_t pair = 0; pair < rope_.dimensions / 2; ++pair) {
      const float a = firsts[pair * Stride];
      const float b = seconds[pair * Stride];
      firsts[pair * Stride] = a * cosines_[pair] - b * sines_[pair];
      seconds[pair * Stride] = a * sines_[pair] + b * cosines_[pair];
    }
  }

  const Rope& rope_;
  std::array<float, KvCache::max_head_width / 2> cosines_;
  std::array<float, KvCache::max_head_width / 2> sines_;
};

void store_row(const Kernels& kernels, const PagedCache& cache, const RopeStoreArguments& arguments,
               const SequenceRun& run, std::size_t row) {
  const std::size_t head_width = cache.shape.head_width;
  const std::size_t kv_heads = cache.shape.kv_heads;
  const std::size_t position = run.first_position + row - run.first_row;
  const float* in = arguments.in + row * (arguments.heads + 2 * kv_heads) * head_width;
  const Rotation rotation(arguments.op.rope, arguments.frequencies, position);

  const auto prepare = [&](std::size_t head, const float* scale, float* out) {
    if (arguments.op.norm) {
      kernels.rms_norm(in + head * head_width, scale, arguments.op.norm->epsilon, head_width, out);
    } else {
      std::copy_n(in + head * head_width, head_width, out);
    }
    rotation.turn(out);
  };
  for (std::size_t head = 0; head < arguments.heads; ++head) {
    prepare(head, arguments.query_scale, arguments.out + (row * arguments.heads + head) * head_width);
  }

  const std::size_t slot = position % page_tokens;
  std::array<float, KvCache::max_head_width> key;
  std::array<std::uint16_t, KvCache::max_head_width> narrow_key;
  for (std::size_t head = 0; head < kv_heads; ++head) {
    std::uint16_t* page = cache.head(head) + run.pages[position / page_tokens] * PagedCache::page_halves(cache.shape);
    prepare(arguments.heads + head, arguments.key_scale, key.data());
    kernels.narrow_to_f16(key.data(), head_width, narrow_key.data());
    for (std::size_t d = 0; d < head_width; ++d) page[d * page_tokens + slot] = narrow_key[d];
    kernels.narrow_to_f16(in + (arguments.heads + kv_heads + head) * head_width, head_width,
                          page + head_width * page_tokens + slot * padded_head_width(head_width));
  }
}

}  // namespace

void rope_store(const Workers& workers, const Step& step, const PagedCache& cache,
                const RopeStoreArguments& arguments) {
  workers.pool.for_each(divide_up(step.tokens.size(), task_rows), [&](std::size_t index, unsigned /*thread*/) {
    const SequenceRun* run = step.runs.data();
    for (std::size_t row = index * task_rows; row < std::min(step.tokens.size(), (index + 1) * task_rows); ++row) {
      while (row >= run->first_row + run->rows) ++run;
      store_row(workers.kernels, cache, arguments, *run, row);
    }
  });
}

}  // namespace candor::cpu
