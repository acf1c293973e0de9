#include "backends/vulkan/commands.h"

#include <algorithm>

#include "base/system_log.h"
#include "device/device_fault.h"

namespace candor::vulkan {
namespace {

using gpu::Bindings;

constexpr const char* recording = "record commands";

// At this, recent Linux and Windows kill the running kernels, and some drivers then carry on as if nothing had
// happened.
constexpr std::chrono::duration<double> watchdog = std::chrono::seconds(2);

// Every stage's writes before, against every access after. On a Radeon this costs the same as a narrower one.
void memory_barrier(VkCommandBuffer buffer, VkPipelineStageFlags later_stages, VkAccessFlags later_accesses) {
  const VkMemoryBarrier barrier{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                .srcAccessMask = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT,
                                .dstAccessMask = later_accesses};
  vkCmdPipelineBarrier(buffer, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT, later_stages, 0,
                       1, &barrier, 0, nullptr, 0, nullptr);
}

}  // namespace

Commands::Commands(const Context& context, Pipelines& pipelines)
    : context_(context),
      pipelines_(pipelines),
      pool_(
          create(context.device(), vkCreateCommandPool, vkDestroyCommandPool,
                 {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, .queueFamilyIndex = context.gpu().queue_family},
                 recording)),
      fence_(create(context.device(), vkCreateFence, vkDestroyFence, {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO},
                    recording)) {}

// The queue and not the fence, because a submit() that failed midway has left work that no fence follows.
Commands::~Commands() {
  if (running_) vkQueueWaitIdle(context_.queue());
}

void Commands::begin(std::size_t dispatches, std::size_t submissions, std::size_t laps) {
  wait();
  check(vkResetCommandPool(context_.device(), *pool_, 0), recording);
  if (dispatches > descriptor_sets_) {
    const auto sets = static_cast<std::uint32_t>(dispatches);
    const VkDescriptorPoolSize size{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, sets * Bindings::count};
    descriptors_ = create(context_.device(), vkCreateDescriptorPool, vkDestroyDescriptorPool,
                          {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                           .maxSets = sets,
                           .poolSizeCount = 1,
                           .pPoolSizes = &size},
                          recording);
    descriptor_sets_ = dispatches;
  } else if (descriptor_sets_ > 0) {
    check(vkResetDescriptorPool(context_.device(), *descriptors_, 0), recording);
  }
  if (const std::size_t stamps = 2 * submissions + laps; stamps > most_stamps_) {
    timestamps_ = create(context_.device(), vkCreateQueryPool, vkDestroyQueryPool,
                         {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                          .queryType = VK_QUERY_TYPE_TIMESTAMP,
                          .queryCount = static_cast<std::uint32_t>(stamps)},
                         recording);
    most_stamps_ = stamps;
  }
  if (submissions > most_submissions_) {
    markers_ = make_buffer(context_, sizeof(std::uint32_t) * submissions, MemoryUse::download);
    most_submissions_ = submissions;
  }
  used_ = 0;
  stamps_.clear();
  next_submission();
}

void Commands::next_submission() {
  if (used_ == most_submissions_) throw std::logic_error("there are more submissions than begin() was told");
  if (used_ > 0) end_submission();
  if (used_ == buffers_.size()) {
    const VkCommandBufferAllocateInfo info{
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = *pool_, .commandBufferCount = 1};
    VkCommandBuffer buffer = VK_NULL_HANDLE;
    check(vkAllocateCommandBuffers(context_.device(), &info, &buffer), recording);
    buffers_.push_back(buffer);
  }
  ++used_;
  const VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  check(vkBeginCommandBuffer(current(), &info), recording);
  barrier();
  stamp(Stamp::start);
}

void Commands::stamp(Stamp kind) {
  if (context_.gpu().timestamp_bits == 0) return;
  if (stamps_.size() == most_stamps_) throw std::logic_error("there are more laps than begin() was told");
  if (stamps_.empty()) vkCmdResetQueryPool(current(), *timestamps_, 0, most_stamps_);
  vkCmdWriteTimestamp(current(), VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, *timestamps_, stamps_.size());
  stamps_.push_back(kind);
}

void Commands::lap() { stamp(Stamp::lap); }

void Commands::end_submission() {
  barrier();
  vkCmdFillBuffer(current(), handle_of(markers_), sizeof(std::uint32_t) * (used_ - 1), sizeof(std::uint32_t), ~0U);
  memory_barrier(current(), VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
  stamp(Stamp::end);
  check(vkEndCommandBuffer(current()), recording);
}

void Commands::barrier() {
  memory_barrier(current(), VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT,
                 VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_READ_BIT |
                     VK_ACCESS_TRANSFER_WRITE_BIT);
}

void Commands::copy(const gpu::Buffer& from, const gpu::Buffer& to, const gpu::CopyRange& range) {
  const VkBufferCopy region{range.from_offset, range.to_offset, range.bytes};
  if (range.bytes > 0) vkCmdCopyBuffer(current(), handle_of(from), handle_of(to), 1, &region);
}

void Commands::fill(const gpu::Buffer& buffer, std::uint32_t word) {
  vkCmdFillBuffer(current(), handle_of(buffer), 0, VK_WHOLE_SIZE, word);
}

void Commands::dispatch(const gpu::Dispatch& dispatch, const gpu::StageMemory& memory) {
  const VkDescriptorSetAllocateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                         .descriptorPool = *descriptors_,
                                         .descriptorSetCount = 1,
                                         .pSetLayouts = &context_.set_layout()};
  VkDescriptorSet set = VK_NULL_HANDLE;
  check(vkAllocateDescriptorSets(context_.device(), &info, &set), recording);

  std::vector<VkDescriptorBufferInfo> buffers;
  for (const auto& [buffer, offset, bytes] : gpu::bound_ranges(dispatch.bindings, memory))
    buffers.push_back({handle_of(*buffer), offset, bytes});

  std::array<VkWriteDescriptorSet, Bindings::array_sizes.size()> writes{};
  for (std::uint32_t binding = 0, first = 0; binding < writes.size(); first += Bindings::array_sizes[binding++]) {
    writes[binding] = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                       .dstSet = set,
                       .dstBinding = binding,
                       .descriptorCount = Bindings::array_sizes[binding],
                       .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                       .pBufferInfo = &buffers[first]};
  }
  vkUpdateDescriptorSets(context_.device(), writes.size(), writes.data(), 0, nullptr);

  VkPipelineLayout layout = context_.pipeline_layout();
  vkCmdBindPipeline(current(), VK_PIPELINE_BIND_POINT_COMPUTE, pipelines_.get(dispatch.specialization));
  vkCmdBindDescriptorSets(current(), VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &set, 0, nullptr);
  vkCmdPushConstants(current(), layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof dispatch.arguments, &dispatch.arguments);
  if (dispatch.first_y == 0) {
    vkCmdDispatch(current(), dispatch.width, dispatch.height, 1);
  } else {
    vkCmdDispatchBase(current(), 0, dispatch.first_y, 0, dispatch.width, dispatch.height, 1);
  }
}

void Commands::end() { end_submission(); }

void Commands::submit() {
  wait();
  std::fill_n(markers_.data, sizeof(std::uint32_t) * used_, std::byte{0});
  running_ = true;
  for (std::size_t index = 0; index < used_; ++index) {
    const VkSubmitInfo info{
        .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &buffers_[index]};
    check(vkQueueSubmit(context_.queue(), 1, &info, index + 1 == used_ ? *fence_ : VK_NULL_HANDLE), "run commands");
  }
}

void Commands::wait() {
  if (!running_) return;
  check(vkWaitForFences(context_.device(), 1, &*fence_, VK_TRUE, UINT64_MAX), "finish its work");
  check(vkResetFences(context_.device(), 1, &*fence_), "finish its work");
  running_ = false;
  const std::span<const std::byte> markers(markers_.data, sizeof(std::uint32_t) * used_);
  if (std::ranges::count(markers, std::byte{0}) > 0) {
    throw DeviceFault(
        fmt::format("{} did not finish its work, although its driver said so", context_.gpu().properties.deviceName),
        "`candor doctor` and " + system_log() + " may say why");
  }
  read_clock();
}

void Commands::read_clock() {
  const Gpu& gpu = context_.gpu();
  std::vector<std::uint64_t> ticks(stamps_.size());
  elapsed_.reset();
  laps_.clear();
  if (ticks.empty() ||
      vkGetQueryPoolResults(context_.device(), *timestamps_, 0, ticks.size(), ticks.size() * sizeof ticks[0],
                            ticks.data(), sizeof ticks[0], VK_QUERY_RESULT_64_BIT) != VK_SUCCESS) {
    return;
  }
  const auto between = [&](std::size_t from, std::size_t to) -> std::chrono::duration<double> {
    const std::uint64_t count = (ticks[to] - ticks[from]) & (UINT64_MAX >> (64 - gpu.timestamp_bits));
    return std::chrono::duration<double, std::nano>(static_cast<double>(count) * gpu.properties.limits.timestampPeriod);
  };
  elapsed_.emplace(0);
  for (std::size_t index = 0, start = 0; index < ticks.size(); ++index) {
    if (stamps_[index] == Stamp::start) start = index;
    if (stamps_[index] == Stamp::lap) laps_.push_back(between(index - 1, index));
    if (stamps_[index] != Stamp::end) continue;
    const std::chrono::duration<double> time = between(start, index);
    *elapsed_ += time;
    if (time < watchdog || gpu.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU) continue;
    throw DeviceFault(fmt::format("{} spent {:.1f} s on one submission, so the system may have cut its work short",
                                  gpu.properties.deviceName, time.count()),
                      "close other programs that use the GPU, or pass a smaller batch with -ub\n"
                      "`candor doctor` and " +
                          system_log() + " may say more");
  }
}

}  // namespace candor::vulkan
