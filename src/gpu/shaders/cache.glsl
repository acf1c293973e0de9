// One KV head's page holds its keys, then its values, with heads padded to whole octets of 8 dimensions. An octet is 4
// words of f16, 2 of signed bytes or 1 of signed nibbles. Keys are [octet][slot] and values [slot][octet]: attention gives
// a thread a slot while it reads the first and a pair of dimensions while it reads the second, so neighbouring threads
// always read neighbouring bytes. The f16 steps of a quantized type follow its levels, two to a word, in the same order.
#include "step.glsl"

const uint F16_CACHE = 0, Q8_CACHE = 1, Q4_CACHE = 2;

layout(constant_id = 1) const uint HEAD_WIDTH = 8;
layout(constant_id = 2) const uint KEY_TYPE = F16_CACHE;
layout(constant_id = 3) const uint VALUE_TYPE = F16_CACHE;

const uint OCTETS = (HEAD_WIDTH + 7) / 8;
const uint HEAD_PAIRS = 4 * OCTETS;
const uint CACHE_GROUP = 32;

uint octet_words(uint type) { return 4 >> type; }
uint level_words(uint type) { return OCTETS * octet_words(type); }
uint step_words(uint type) { return type == F16_CACHE ? 0 : divide_up(HEAD_WIDTH, 2 * CACHE_GROUP); }
uint half_page_words(uint type) { return PAGE_TOKENS * (level_words(type) + step_words(type)); }

// These all count words. `head` counts from the first that is bound.
uint page_start(uint head, uint pages, uint page) {
  return (head * pages + page) * (half_page_words(KEY_TYPE) + half_page_words(VALUE_TYPE));
}
uint key_octet(uint start, uint slot, uint octet) { return start + (octet * PAGE_TOKENS + slot) * octet_words(KEY_TYPE); }
uint key_steps(uint start, uint slot, uint word) { return start + (level_words(KEY_TYPE) + word) * PAGE_TOKENS + slot; }
uint value_levels(uint start, uint slot) { return start + half_page_words(KEY_TYPE) + slot * level_words(VALUE_TYPE); }
uint value_steps(uint start, uint slot) { return value_levels(start, PAGE_TOKENS) + slot * step_words(VALUE_TYPE); }
