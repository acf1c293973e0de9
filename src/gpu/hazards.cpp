#include "gpu/hazards.h"

#include <algorithm>

namespace candor::gpu {
namespace {

bool overlap(const std::vector<Region>& some, const std::vector<Region>& others) {
  return std::ranges::find_first_of(some, others, [](const Region& a, const Region& b) {
           return a.arena == b.arena && std::max(a.offset, b.offset) < std::min(a.offset + a.bytes, b.offset + b.bytes);
         }) != some.end();
}

}  // namespace

bool writes_to(const Dispatch& dispatch, const Region& region) {
  const Bindings& bindings = dispatch.bindings;
  return overlap({bindings.out, bindings.writes_cache ? bindings.cache : Region()}, {region});
}

// Matrices and the step table do not change during a step. Nor do vectors that are weights, but listing them is
// harmless.
bool Hazards::needs_barrier(const Dispatch& next) {
  std::vector<Region> reads = {next.bindings.in, next.bindings.residual};
  std::vector<Region> writes = {next.bindings.out};
  (next.bindings.writes_cache ? writes : reads).push_back(next.bindings.cache);
  reads.insert(reads.end(), next.bindings.vectors.begin(), next.bindings.vectors.end());

  const bool conflict = overlap(reads, written_) || overlap(writes, written_) || overlap(writes, read_);
  if (conflict) *this = {};
  read_.insert(read_.end(), reads.begin(), reads.end());
  written_.insert(written_.end(), writes.begin(), writes.end());
  return conflict;
}

}  // namespace candor::gpu
