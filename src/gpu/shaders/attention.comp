#version 450
// Attention for many rows, with a running softmax, so that only one page of scores ever exists. A KV head's queries are
// numbered row by row, and a workgroup takes the next QUERIES of them, so its tile is full whatever the size of a group.
// Grid: (bound KV heads * splits, rows * GROUP / QUERIES).
#include "prelude.glsl"
#include "attention.glsl"

layout(constant_id = 6) const uint GROUP = 1;  // `group`, as a constant to divide by.

// The tile's queries that belong to one sequence. Those beyond its edge repeat the last.
uint first_query, last_query, first_head;

uint query_of(uint q) { return min(first_query + q, last_query); }
uint row_of(uint q) { return query_of(q) / GROUP; }
uint head_of(uint q) { return first_head + query_of(q) % GROUP; }
uint index_of(uint q) { return row_of(q) * GROUP * kv_heads + head_of(q); }
bool exists(uint q) { return first_query + q <= last_query; }
// How much further a query sees than the first.
uint lead_of(uint q) { return causal * (row_of(q) - row_of(0)); }
// Whether any query sees a slot. The others have no share but may hold NaN, so their values are replaced.
bool is_ever_seen(uint lag) {
  const uint lead = lead_of(QUERIES - 1);
  return lag + lead < (window == 0 ? 1u << 31 : window + lead);
}

#ifdef COOPERATIVE_MATRIX
#include "attention_matrices.glsl"
#else
#include "attention_floats.glsl"
#endif

void attend(uint bound_head, uint split) {
  begin(split);
  barrier();
  const uint horizon = horizon_of(row_of(0)), last_page = (horizon + lead_of(QUERIES - 1)) / PAGE_TOKENS;
  for (uint page = first_in_sight(horizon) / PAGE_TOKENS + split; page <= last_page; page += splits) {
    const uint lag = horizon - page * PAGE_TOKENS;
    take_page(page_of(bound_head, row_of(0), page), lag, sees_whole_page(lag, lag + lead_of(QUERIES - 1)));
  }
  barrier();
  finish(split);
  barrier();
}

void main() {
  const uint bound_head = gl_WorkGroupID.x / splits;
  first_head = (first_kv_head + bound_head) * GROUP;
  // The last rows see the most pages, so they go first and the short tiles fill the gaps at the end.
  const uint tile = divide_up(rows * GROUP, QUERIES) - 1 - gl_WorkGroupID.y;
  const uint end = min((tile + 1) * QUERIES, rows * GROUP);
  for (first_query = tile * QUERIES; first_query < end; first_query = last_query + 1) {
    last_query = min(end, run_end(first_query / GROUP) * GROUP) - 1;
    attend(bound_head, gl_WorkGroupID.x % splits);
  }
}
