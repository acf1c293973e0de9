#include "gpu/uploader.h"

#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"
#include "base/processor.h"
#include "base/units.h"
#include "gpu/packing.h"

namespace candor::gpu {
namespace {

// Each expert starts a new panel.
void pack_panel_of(const Weight& weight, const Slice& slice, std::uint64_t index, std::span<std::byte> panel) {
  if (weight.use != WeightUse::experts) return pack_panel(weight.tensor, slice.first + index * panel_rows, panel);
  const std::uint64_t panels = divide_up(weight.expert_rows(), panel_rows);
  pack_panel(weight.tensor.matrix(slice.first / weight.expert_rows() + index / panels), index % panels * panel_rows,
             panel);
}

}  // namespace

Uploader::Uploader(Queue& queue, const Plan& plan, const StageLayout& layout, std::span<const Buffer> arenas)
    : plan_(plan),
      layout_(layout),
      arenas_(arenas),
      pool_(usable_cores()),
      lane_bytes_(std::min(32 * MiB, layout.bytes(ArenaUse::weights))) {
  for (const Weight& weight : plan.weights) {
    if (weight.use != WeightUse::vector) lane_bytes_ = std::max(lane_bytes_, panel_bytes(weight.tensor));
  }
  for (Lane& lane : lanes_) lane = {queue.allocate(lane_bytes_, MemoryUse::upload), queue.make_commands()};
}

void Uploader::upload(WeightId weight) {
  const Tensor& tensor = plan_.weights[weight].tensor;
  const bool packed = plan_.weights[weight].use != WeightUse::vector;
  const std::uint64_t unit_bytes = packed ? panel_bytes(tensor) : sizeof(float);
  for (const Slice& slice : layout_.weights[weight]) {
    for (std::uint64_t offset = 0; offset < slice.region.bytes;) {
      const std::span<std::byte> space =
          reserve(slice.region, offset, unit_bytes, (slice.region.bytes - offset) / unit_bytes);
      if (packed) {
        pool_.for_each(space.size() / unit_bytes, [&](std::size_t panel, unsigned /*thread*/) {
          pack_panel_of(plan_.weights[weight], slice, offset / unit_bytes + panel,
                        space.subspan(panel * unit_bytes, unit_bytes));
        });
      } else {
        std::memcpy(space.data(), &tensor.data[offset], space.size());
      }
      offset += space.size();
    }
  }
}

std::span<std::byte> Uploader::reserve(const Region& region, std::uint64_t offset, std::uint64_t unit_bytes,
                                       std::uint64_t count) {
  if (lane_bytes_ - filled_bytes_ < unit_bytes) flush();
  Lane& lane = lanes_[lane_];
  if (filled_bytes_ == 0) lane.commands->begin_transfers();
  const std::uint64_t bytes = unit_bytes * std::min(count, (lane_bytes_ - filled_bytes_) / unit_bytes);
  lane.commands->copy(lane.buffer, arenas_[region.arena], {filled_bytes_, region.offset + offset, bytes});
  return {lane.buffer.data + std::exchange(filled_bytes_, filled_bytes_ + bytes), bytes};
}

void Uploader::flush() {
  if (filled_bytes_ == 0) return;
  lanes_[lane_].commands->end();
  lanes_[lane_].commands->submit();
  lane_ = (lane_ + 1) % lanes_.size();
  filled_bytes_ = 0;
}

void Uploader::finish() {
  flush();
  for (Lane& lane : lanes_) lane.commands->wait();
}

}  // namespace candor::gpu
