#pragma once

#include <random>
#include <span>

#include "cli/bench_report.h"

// Measures what llama-bench measures: random tokens through the model, with neither tokenizer nor sampler.
// Every token is fed to the engine from here, so none is ever drafted.
namespace candor::cli {

// With room for the longest of the tests.
LoadPlan plan_bench(const store::LocalModel& model, const ModelFile& file, EngineSettings settings,
                    std::span<const BenchTest> tests);

// Runs tests on one loaded model. Those at one depth share the tokens that make it up.
class BenchRunner {
 public:
  BenchRunner(Engine& engine, std::uint32_t step_rows)
      : engine_(engine), step_rows_(step_rows), sequence_(engine.new_sequence()) {}

  void warm_up(const BenchTest& test) { time_ns({test.prompt, std::min(test.generated, 1U), test.depth}); }
  std::int64_t time_ns(const BenchTest& test, std::span<double> op_seconds = {});
  // A step of any size reads the weights and the cache at least once.
  double bytes_read(const BenchTest& test) const;

 private:
  // Returns once the last token's logits are in host memory.
  void feed(std::size_t count);

  Engine& engine_;
  std::uint32_t step_rows_;
  Sequence sequence_;
  std::vector<Token> tokens_;
  std::minstd_rand random_;
};

}  // namespace candor::cli
