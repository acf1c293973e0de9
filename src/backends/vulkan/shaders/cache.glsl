// One KV head's page holds its keys, then its values, as f16, with heads padded to a multiple of 8 dimensions.
// Keys are [8 dimensions][slot] and values [slot][dimension]: attention gives a thread a slot while it reads the first
// and a pair of dimensions while it reads the second, so neighbouring threads always read neighbouring bytes.
#include "step.glsl"

layout(constant_id = 1) const uint HEAD_WIDTH = 8;

const uint KEY_QUADS = (HEAD_WIDTH + 7) / 8;
const uint HEAD_WORDS = 4 * KEY_QUADS;

// `head` counts from the first that is bound.
uint page_start(uint head, uint pages, uint page) { return (head * pages + page) * 2 * PAGE_TOKENS * HEAD_WORDS; }
uint key_quad(uint start, uint slot, uint quad) { return start / 4 + quad * PAGE_TOKENS + slot; }
uint value_word(uint start, uint slot, uint word) { return start + (PAGE_TOKENS + slot) * HEAD_WORDS + word; }
