#include "gpu/cache_layout.h"

#include "base/arithmetic.h"
#include "device/step.h"
#include "quant/half.h"

namespace candor::gpu {
namespace {

// The keys or the values of a page.
class HalfPage {
 public:
  HalfPage(CacheType type, std::uint32_t width)
      : bits_(type == CacheType::f16    ? 16
              : type == CacheType::q8_0 ? 8
                                        : 4),
        level_words_(divide_up(width, 8) * bits_ / 4),
        step_words_(type == CacheType::f16 ? 0 : divide_up(width, 2 * cache_group_width)) {}

  std::uint32_t words() const { return page_tokens * (level_words_ + step_words_); }

  float at(std::span<const std::uint32_t> page, bool is_key, std::uint32_t slot, std::uint32_t dimension) const {
    const std::uint32_t bit = is_key ? ((dimension / 8 * page_tokens + slot) * 8 + dimension % 8) * bits_
                                     : slot * level_words_ * 32 + dimension * bits_;
    const std::uint32_t at_top = page[bit / 32] << (32 - bits_ - bit % 32);
    if (step_words_ == 0) return from_f16(at_top >> 16);
    const std::uint32_t group = dimension / cache_group_width;
    const std::uint32_t word = is_key ? group / 2 * page_tokens + slot : slot * step_words_ + group / 2;
    const float step = from_f16(page[page_tokens * level_words_ + word] >> (group % 2 * 16));
    return step * static_cast<float>(static_cast<std::int32_t>(at_top) >> (32 - bits_));
  }

 private:
  std::uint32_t bits_, level_words_, step_words_;
};

}  // namespace

std::uint64_t cache_page_bytes(const KvCache& cache) {
  return sizeof(std::uint32_t) *
         (HalfPage(cache.key_type, cache.head_width).words() + HalfPage(cache.value_type, cache.head_width).words());
}

std::vector<float> decode_cache_page(const KvCache& cache, std::span<const std::uint32_t> words) {
  const HalfPage keys(cache.key_type, cache.head_width);
  const HalfPage values(cache.value_type, cache.head_width);
  std::vector<float> page;
  for (std::uint32_t slot = 0; slot < page_tokens; ++slot) {
    for (std::uint32_t d = 0; d < cache.head_width; ++d) page.push_back(keys.at(words, true, slot, d));
    for (std::uint32_t d = 0; d < cache.head_width; ++d)
      page.push_back(values.at(words.subspan(keys.words()), false, slot, d));
  }
  return page;
}

}  // namespace candor::gpu
