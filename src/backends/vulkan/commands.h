#pragma once

#include "backends/vulkan/buffer.h"
#include "backends/vulkan/pipelines.h"

namespace candor::vulkan {

class Commands final : public gpu::Commands {
 public:
  Commands(const Context& context, Pipelines& pipelines);
  Commands(const Commands&) = delete;
  Commands& operator=(const Commands&) = delete;
  ~Commands() override;

  void begin(std::size_t dispatches, std::size_t submissions, std::size_t laps) override;
  void next_submission() override;
  void barrier() override;
  void copy(const gpu::Buffer& from, const gpu::Buffer& to, const gpu::CopyRange& range) override;
  void fill(const gpu::Buffer& buffer, std::uint32_t word) override;
  void dispatch(const gpu::Dispatch& dispatch, const gpu::StageMemory& memory) override;
  void lap() override;
  void end() override;

  void submit() override;
  // Also throws if a submission took so long that the system may have cut it short.
  void wait() override;

 private:
  enum class Stamp { start, lap, end };

  VkCommandBuffer current() const { return buffers_[used_ - 1]; }
  void end_submission();
  void stamp(Stamp kind);
  void read_clock();

  const Context& context_;
  Pipelines& pipelines_;
  Owned<VkCommandPool> pool_;
  Owned<VkDescriptorPool> descriptors_;
  Owned<VkQueryPool> timestamps_;
  std::size_t most_stamps_ = 0;
  std::vector<Stamp> stamps_;  // What each timestamp in use stands for.
  gpu::Buffer markers_;        // A word for each submission, which it sets when it has done all else.
  std::size_t most_submissions_ = 0;
  Owned<VkFence> fence_;
  std::vector<VkCommandBuffer> buffers_;
  std::size_t used_ = 0;
  std::size_t descriptor_sets_ = 0;
  bool running_ = false;
};

}  // namespace candor::vulkan
