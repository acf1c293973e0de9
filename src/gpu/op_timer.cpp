#include "gpu/op_timer.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "gpu/bandwidth.h"
#include "gpu/hazards.h"
#include "gpu/pacing.h"

namespace candor::gpu {
namespace {

class DispatchTimer final : public OpTimer {
 public:
  DispatchTimer(OpenGpu& gpu, StageMemory memory, Ballast ballast, std::vector<Dispatch> dispatches)
      : memory_(std::move(memory)),
        ballast_(std::move(ballast)),
        dispatches_(std::move(dispatches)),
        pace_(gpu.abilities.assumed_cost_per_second),
        commands_(gpu.queue->make_commands()) {}

  double seconds() override {
    if (cost_budget_ != pace_.cost_budget()) record();
    commands_->submit();
    commands_->wait();
    if (commands_->laps().empty()) throw Error("the GPU's clock cannot be read");
    std::chrono::duration<double> time{};
    for (const std::chrono::duration<double> lap : commands_->laps().subspan(1)) time += lap;
    pace_.observe(cost_, time);
    return time.count();
  }

 private:
  // The first lap is the ballast's, and each submission is another.
  void record() {
    cost_budget_ = pace_.cost_budget();
    cost_ = 0;
    const std::vector<Submission> submissions = cut_into_submissions(dispatches_, cost_budget_);
    std::size_t dispatches = ballast_.dispatches();
    for (const Submission& submission : submissions) dispatches += submission.size();

    commands_->begin(dispatches, submissions.size(), 1 + submissions.size());
    ballast_.read(*commands_);
    commands_->barrier();
    commands_->lap();
    for (const Submission& submission : submissions) {
      if (&submission != &submissions.front()) commands_->next_submission();
      Hazards hazards;
      for (const Dispatch& dispatch : submission) {
        if (hazards.needs_barrier(dispatch)) commands_->barrier();
        commands_->dispatch(dispatch, memory_);
      }
      commands_->lap();
      cost_ += cost_of(submission);
    }
    commands_->end();
  }

  StageMemory memory_;
  Ballast ballast_;
  std::vector<Dispatch> dispatches_;
  Pace pace_;  // Its own, because a poor candidate may be many times slower than the one before it.
  double cost_budget_ = 0;
  double cost_ = 0;
  std::unique_ptr<Commands> commands_;
};

}  // namespace

std::vector<std::unique_ptr<OpTimer>> make_timers(OpenGpu& gpu, const StageMemory& memory,
                                                  std::span<const std::vector<Dispatch>> entrants,
                                                  std::uint64_t eviction_bytes) {
  std::set<Specialization> needed;
  for (const std::vector<Dispatch>& dispatches : entrants) {
    for (const Dispatch& dispatch : dispatches) needed.insert(dispatch.specialization);
  }
  const std::map<Specialization, Error> failed = gpu.queue->compile(needed);
  for (const auto& [specialization, error] : failed) log::notice(error.what());
  const auto has_failed = [&](const Dispatch& dispatch) { return failed.contains(dispatch.specialization); };

  const Ballast ballast(*gpu.queue, eviction_bytes);
  std::vector<std::unique_ptr<OpTimer>> timers;
  for (const std::vector<Dispatch>& dispatches : entrants) {
    timers.push_back(dispatches.empty() || std::ranges::any_of(dispatches, has_failed)
                         ? nullptr
                         : std::make_unique<DispatchTimer>(gpu, memory, ballast, dispatches));
  }
  return timers;
}

}  // namespace candor::gpu
