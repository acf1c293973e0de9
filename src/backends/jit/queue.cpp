#include "backends/jit/queue.h"

#include <algorithm>

#include "gpu/programs.h"

namespace candor::jit {
namespace {

struct Kernel {
  Signature signature;
  Handle handle;
};

// A list of calls to the driver. Its queue keeps their order, so barriers need nothing.
class Commands final : public gpu::Commands {
 public:
  Commands(Driver& driver, gpu::Programs& programs) : driver_(driver), programs_(programs) {}
  Commands(const Commands&) = delete;
  Commands& operator=(const Commands&) = delete;
  ~Commands() override {
    if (running_) driver_.drain();
  }

  void begin(std::size_t /*dispatches*/, std::size_t /*submissions*/, std::size_t laps) override {
    wait();
    calls_ = {[this, laps] { driver_.use_clock(laps > 0); }};
    lap();
  }
  void next_submission() override {
    calls_.emplace_back([this] { driver_.flush(); });
  }
  void barrier() override {}

  void copy(const gpu::Buffer& from, const gpu::Buffer& to, const gpu::CopyRange& range) override {
    if (range.bytes == 0) return;
    calls_.emplace_back([this, from, to, range] {
      if (to.data != nullptr) {
        driver_.read(from.handle.get(), range.from_offset, {to.data + range.to_offset, range.bytes});
      } else {
        driver_.write(to.handle.get(), range.to_offset, {from.data + range.from_offset, range.bytes});
      }
    });
  }

  void fill(const gpu::Buffer& buffer, std::uint32_t word) override {
    if (buffer.bytes < sizeof word) return;
    calls_.emplace_back([this, buffer, word] { driver_.fill(buffer.handle.get(), buffer.bytes / sizeof word, word); });
  }

  void dispatch(const gpu::Dispatch& dispatch, const gpu::StageMemory& memory) override {
    const auto& [signature, kernel] = *static_cast<const Kernel*>(programs_.get(dispatch.specialization));
    const auto ranges = gpu::bound_ranges(dispatch.bindings, memory);
    std::array<std::uint32_t, launch_words> words{};
    std::ranges::copy(dispatch.arguments, words.begin());
    words[first_y_word] = dispatch.first_y;
    std::ranges::transform(ranges, &words[first_offset_word], &gpu::BufferRange::offset);

    Launch launch{
        .kernel = kernel.get(), .threads = signature.threads, .width = dispatch.width, .height = dispatch.height};
    for (const std::uint32_t binding : signature.bindings)
      launch.buffers.push_back(ranges.at(binding).buffer->handle.get());
    for (const std::uint32_t index : signature.words) launch.words.push_back(words.at(index));
    calls_.emplace_back([this, launch = std::move(launch)]() mutable { driver_.launch(launch); });
  }

  void lap() override {
    calls_.emplace_back([this] { marks_.push_back(driver_.mark()); });
  }
  void end() override { lap(); }

  void submit() override {
    wait();
    marks_.clear();
    try {
      for (const std::function<void()>& call : calls_) call();
    } catch (const Error&) {
      driver_.drain();  // What was queued uses the caller's buffers.
      throw;
    }
    running_ = true;
  }

  void wait() override {
    if (!running_) return;
    driver_.wait_for(marks_.back().get());
    running_ = false;
    laps_.clear();
    elapsed_ = driver_.time_between(marks_.front().get(), marks_.back().get());
    for (std::size_t lap = 1; elapsed_ && lap + 1 < marks_.size(); ++lap) {
      const std::optional<Seconds> time = driver_.time_between(marks_[lap - 1].get(), marks_[lap].get());
      if (!time) return laps_.clear();
      laps_.push_back(*time);
    }
  }

 private:
  Driver& driver_;
  gpu::Programs& programs_;
  std::vector<std::function<void()>> calls_;
  std::vector<Handle> marks_;  // Of the last run: its start, each lap and its end.
  bool running_ = false;
};

class Queue final : public gpu::Queue {
 public:
  explicit Queue(const Card& card) : target_(card.target), cache_(card.info), driver_(card.open()) {}

  gpu::Buffer allocate(std::uint64_t bytes, gpu::MemoryUse use) override {
    const std::uint64_t some_bytes = std::max<std::uint64_t>(bytes, 1);
    if (use == gpu::MemoryUse::device) return {driver_->allocate(some_bytes), bytes};
    const Handle memory = driver_->allocate_on_host(some_bytes);
    return {memory, bytes, static_cast<std::byte*>(memory.get())};
  }

  std::unique_ptr<gpu::Commands> make_commands() override { return std::make_unique<Commands>(*driver_, programs_); }

  std::map<gpu::Specialization, Error> compile(const std::set<gpu::Specialization>& specializations) override {
    return programs_.compile(specializations);
  }

 private:
  std::shared_ptr<Kernel> build(const gpu::Specialization& specialization) const {
    const Translation translation = translate(specialization, target_);
    return std::make_shared<Kernel>(Kernel{translation.signature, driver_->build(translation, cache_)});
  }

  Target target_;
  CodeCache cache_;
  std::unique_ptr<Driver> driver_;
  gpu::Programs programs_{[this](const gpu::Specialization& specialization) { return build(specialization); }};
};

}  // namespace

std::unique_ptr<gpu::Queue> open_queue(const Card& card) { return std::make_unique<Queue>(card); }

}  // namespace candor::jit
