#include "cli/bench_runner.h"

#include <algorithm>
#include <chrono>

namespace candor::cli {

LoadPlan plan_bench(const store::LocalModel& model, const ModelFile& file, EngineSettings settings,
                    std::span<const BenchTest> tests) {
  for (const BenchTest& test : tests)
    settings.context = std::max(settings.context.value_or(0), test.depth + test.prompt + test.generated);
  return plan_exact_context(model, file, settings, "the largest sum of -p or -n, and -d");
}

std::int64_t BenchRunner::time_ns(const BenchTest& test, std::span<double> op_seconds) {
  sequence_.rewind(std::min<std::size_t>(sequence_.tokens().size(), test.depth));
  feed(test.depth - sequence_.tokens().size());
  sequence_.set_checkpoint();
  if (!op_seconds.empty()) engine_.profile(op_seconds);
  const auto started = std::chrono::steady_clock::now();
  feed(test.prompt);
  for (std::uint32_t step = 0; step < test.generated; ++step) feed(1);
  const std::chrono::nanoseconds elapsed = std::chrono::steady_clock::now() - started;
  if (!op_seconds.empty()) engine_.profile({});
  return elapsed.count();
}

double BenchRunner::bytes_read(const BenchTest& test) const {
  double bytes = 0;
  for (std::uint32_t done = 0; done < test.prompt + test.generated;) {
    bytes += static_cast<double>(engine_.bytes_read_per_token(test.depth + done));
    done = done < test.prompt ? std::min(done + step_rows_, test.prompt) : done + 1;
  }
  return bytes;
}

void BenchRunner::feed(std::size_t count) {
  if (count == 0) return;
  tokens_.resize(count);
  for (Token& token : tokens_) token = static_cast<Token>(random_() % engine_.vocabulary_size());
  const Feed feed{&sequence_, tokens_};
  engine_.evaluate({&feed, 1}, [](std::size_t, std::size_t, std::span<const float>) {});
}

}  // namespace candor::cli
