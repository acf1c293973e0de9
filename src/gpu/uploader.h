#pragma once

#include <array>

#include "base/thread_pool.h"
#include "gpu/queue.h"

namespace candor::gpu {

// Moves weights to the GPU through two buffers: every core packs into one while the GPU copies from the other.
class Uploader {
 public:
  Uploader(Queue& queue, const Plan& plan, const StageLayout& layout, std::span<const Buffer> arenas);

  void upload(WeightId weight);
  // Returns once the GPU has everything.
  void finish();

 private:
  struct Lane {
    Buffer buffer;
    std::unique_ptr<Commands> commands;
  };

  // Staging space for as many of `count` units as fit, at least one, which will be copied to `offset` in `region`.
  std::span<std::byte> reserve(const Region& region, std::uint64_t offset, std::uint64_t unit_bytes,
                               std::uint64_t count);
  void flush();

  const Plan& plan_;
  const StageLayout& layout_;
  std::span<const Buffer> arenas_;
  ThreadPool pool_;
  std::uint64_t lane_bytes_;
  std::array<Lane, 2> lanes_;
  std::size_t lane_ = 0;
  std::uint64_t filled_bytes_ = 0;
};

}  // namespace candor::gpu
