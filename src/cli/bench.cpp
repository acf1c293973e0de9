#include <algorithm>
#include <chrono>
#include <nlohmann/json.hpp>

#include "base/console.h"
#include "base/log.h"
#include "base/strings.h"
#include "cli/backend_race.h"
#include "cli/bench_profile.h"
#include "cli/bench_report.h"
#include "cli/bench_runner.h"
#include "cli/bench_soak.h"
#include "cli/commands.h"
#include "cli/model_flags.h"
#include "cli/values.h"
#include "formats/model_file.h"
#include "models/model.h"

namespace candor::cli {
namespace {

constexpr std::uint32_t max_test_tokens = 1 << 24;
constexpr std::size_t max_tests = 10000;

struct BenchOptions {
  std::vector<store::ModelRequest> models;
  std::vector<LoadChoice> choices;
  std::vector<BenchTest> tests;
  std::uint32_t repetitions = 5;
  bool skip_warm_up = false;
  bool show_progress = false;
  bool profiles = false;
  bool skips_history = false;
  bool lists_history = false;
  std::optional<std::chrono::duration<double>> soak;
  BenchReport::Format format = BenchReport::Format::md;
};

// Layers run one after another, so for a split model it is the devices' times that add up.
double measure_bytes_per_second(const LoadPlan& load) {
  Bandwidths bandwidths;
  for (const DeviceUse& use : load.uses) bandwidths.assume(*use.device, use.device->measure_read_bytes_per_second());
  const Plan& plan = load.model.plan;
  return static_cast<double>(bytes_read_per_token(plan, 0, plan.ops.size(), 0)) *
         tokens_per_second(plan, load, 0, bandwidths).value();
}

void run_tests(const store::LocalModel& model, const ModelFile& file, const LoadChoice& choice,
               const BenchOptions& options, BenchReport& report) {
  const EngineSettings settings = choice.settings();
  LoadPlan plan = plan_bench(model, file, settings, options.tests);
  // Before the model is loaded, so that the memory it reads adds nothing to the peak.
  const double bytes_per_second = measure_bytes_per_second(plan);
  const Profiler profiler(plan);
  Engine engine(file, std::move(plan));
  if (options.show_progress) announce(model.name, engine);

  BenchRunner bench(engine, settings.batch_rows);
  for (const BenchTest& test : options.tests) {
    BenchResult result{test, std::time(nullptr), {}, bench.bytes_read(test), bytes_per_second};
    if (!options.skip_warm_up) bench.warm_up(test);
    for (std::uint32_t run = 1; run <= options.repetitions; ++run) {
      if (options.show_progress) log::info(fmt::format("{}: run {} of {}", test.name(), run, options.repetitions));
      result.samples_ns.push_back(bench.time_ns(test));
    }
    // A run of its own, so that reading the clock slows none of the samples.
    if (options.profiles) {
      std::vector<double> op_seconds(profiler.ops());
      const std::int64_t elapsed_ns = bench.time_ns(test, op_seconds);
      result.profile = profiler.summarize(test, op_seconds, 1e-9 * static_cast<double>(elapsed_ns));
    }
    report.add(file, choice, engine, result);
  }
}

void run_soak(const store::LocalModel& model, const BenchOptions& options) {
  constexpr std::uint32_t usual_context = 8192;
  SoakSettings soak_settings{.duration = options.soak.value(), .as_json = options.format != BenchReport::Format::md};
  for (const BenchTest& test : options.tests) {
    soak_settings.context = std::max(soak_settings.context, test.depth);
    soak_settings.most_prompt_tokens = std::max(soak_settings.most_prompt_tokens, test.prompt);
    soak_settings.most_reply_tokens = std::max(soak_settings.most_reply_tokens, test.generated);
  }
  if (soak_settings.most_prompt_tokens == 0 || soak_settings.most_reply_tokens == 0 || soak_settings.context == 1)
    throw Error("a turn needs a prompt and a reply", "give -p and -n numbers above 0, and -d one above 1");

  const ModelFile file(model.path);
  EngineSettings settings = options.choices.front().settings();
  if (soak_settings.context == 0)
    soak_settings.context = std::min(usual_context, build_model(file, settings.model).context_ceiling);
  settings.context = soak_settings.context;
  soak(
      file, [&] { return plan_exact_context(model, file, settings, "-d"); }, soak_settings);
}

void compare_backends(std::span<const store::LocalModel> models, const BenchOptions& options) {
  Json races = Json::array();
  bool any_ran = false;
  for (const std::vector<DeviceInfo>& card : cards_by_api()) {
    for (const store::LocalModel& model : models) {
      const BackendRace race(model, ModelFile(model.path), options.choices.front(), card, options.tests,
                             options.repetitions);
      if (options.format == BenchReport::Format::md) console::print((any_ran ? "\n" : "") + race.table());
      races.push_back(race.json());
      any_ran |= race.any_ran();
    }
  }
  if (options.format == BenchReport::Format::json) console::print(to_text(races, 2) + "\n");
  if (!any_ran) throw Error("the model ran through no back end", "the notices above say why");
}

struct TestFlags {
  std::vector<std::uint32_t> prompts;
  std::vector<std::uint32_t> generations;
  std::vector<std::uint32_t> depths;
  std::vector<BenchTest> pairs;

  explicit TestFlags(Flags& flags) {
    const auto append_to = [](std::vector<std::uint32_t>& counts) {
      return [&counts](const std::string& list) {
        for (const std::uint32_t count : parse_counts(list, 0, max_test_tokens)) counts.push_back(count);
      };
    };
    flags.heading("Tests");
    flags.option("-p,--n-prompt", "N", "Time a prompt of N tokens; 0 for none (512)", append_to(prompts));
    flags.option("-n,--n-gen", "N", "Time the generation of N tokens; 0 for none (128)", append_to(generations));
    flags.option("-pg", "PP,TG", "Time a prompt and a generation together", [this](const std::string& pair) {
      const std::vector<std::uint32_t> counts = parse_counts(pair, 0, max_test_tokens);
      if (counts.size() != 2) throw Error(fmt::format("{} is not two numbers, as in 512,128", quote(pair)));
      pairs.push_back({counts[0], counts[1]});
    });
    flags.option("-d,--n-depth", "N", "Tokens in the context beforehand (0)", append_to(depths));
  }

  std::vector<BenchTest> tests() const {
    const auto or_default = [](const std::vector<std::uint32_t>& counts, std::uint32_t fallback) {
      return counts.empty() ? std::vector{fallback} : counts;
    };
    std::vector<BenchTest> all;
    for (const std::uint32_t depth : or_default(depths, 0)) {
      for (const std::uint32_t prompt : or_default(prompts, 512)) all.push_back({prompt, 0, depth});
      for (const std::uint32_t generated : or_default(generations, 128)) all.push_back({0, generated, depth});
      for (const BenchTest& pair : pairs) all.push_back({pair.prompt, pair.generated, depth});
      if (all.size() > max_tests)
        throw Error(fmt::format("the lists make more than {} tests", max_tests), "shorten them");
    }
    std::erase_if(all, [](const BenchTest& test) { return test.prompt + test.generated == 0; });
    if (all.empty()) throw Error("there is nothing to measure", "give -p or -n a number above 0");
    return all;
  }
};

BenchOptions parse_options(Flags& flags) {
  BenchOptions options;
  std::vector<std::string> arguments;
  std::optional<std::string> hf_file;
  const auto add_models = [&](std::string store::ModelRequest::*field) {
    return [&options, field](const std::string& list) {
      for (const std::string_view name : split(list, ',')) options.models.emplace_back().*field = name;
    };
  };
  flags.arguments("MODEL", "A path, OWNER/REPO[:QUANT] on Hugging Face, or a stored name", arguments);
  flags.heading("Models");
  flags.option("-m,--model", "MODEL", "Models, in place of the argument", add_models(&store::ModelRequest::model));
  flags.option("-hf,-hfr,--hf-repo", "REPO", "OWNER/REPO[:QUANT] on Hugging Face",
               add_models(&store::ModelRequest::hf_repo));
  flags.option("-hff,--hf-file", "FILE", "A file in that repository", hf_file);
  TestFlags test_flags(flags);
  flags.option("-r,--repetitions", "N", "Timed runs of each test; rounds, with --device all (5)",
               [&](const std::string& value) { options.repetitions = parse_count(value, 1, 100000); });
  flags.toggle("--no-warmup", "Skip the run before the timed ones", options.skip_warm_up);
  flags.option("-o,--output", "FORMAT", "md, json, jsonl or csv (md)",
               [&](const std::string& value) { options.format = BenchReport::parse_format(value); });
  flags.toggle("--progress", "Name each run on standard error", options.show_progress);
  flags.toggle("--profile", "Also give the time of each op, from one more run of each test", options.profiles);
  flags.option("--soak", "DURATION", "In place of the tests, play agent turns for this long, as in 4h",
               [&](const std::string& value) { options.soak = parse_duration(value); });
  flags.toggle("--no-history", "Neither keep the results nor compare them with earlier ones", options.skips_history);
  flags.toggle("--history", "List the results that were kept, and measure nothing", options.lists_history);
  EngineFlags engine_flags(flags);
  flags.parse();

  if (options.profiles && options.format == BenchReport::Format::csv)
    throw Error("a profile does not fit in CSV", "pass -o md, json or jsonl");
  if ((options.soak || options.lists_history) && options.format != BenchReport::Format::md &&
      options.format != BenchReport::Format::json) {
    throw flags.usage_error("--soak and --history take -o md or json");
  }
  for (const std::string& name : arguments) options.models.push_back({.model = name});
  if (options.lists_history) {
    if (!options.models.empty() || options.soak || options.profiles)
      throw flags.usage_error("--history measures nothing, so it takes no model, --soak or --profile");
    return options;
  }
  if (options.models.empty()) throw flags.usage_error("no model was named");
  for (store::ModelRequest& request : options.models) request.hf_file = hf_file.value_or("");
  options.choices = engine_flags.combinations();
  options.tests = test_flags.tests();
  if (options.soak && (options.models.size() > 1 || options.choices.size() > 1 || options.profiles))
    throw flags.usage_error("--soak takes one model, loaded in one way, and no --profile");
  if (std::ranges::any_of(options.choices, names_all_devices) &&
      (options.choices.size() > 1 || options.soak || options.profiles ||
       (options.format != BenchReport::Format::md && options.format != BenchReport::Format::json))) {
    throw flags.usage_error("--device all takes one way to load, -o md or json, and neither --soak nor --profile");
  }
  options.show_progress |= log::verbosity() == log::Verbosity::verbose;
  return options;
}

}  // namespace

void bench(Flags& flags) {
  const BenchOptions options = parse_options(flags);
  if (options.lists_history) return BenchHistory().print(options.format == BenchReport::Format::json);
  // A mistake in the last name should not wait for the first model's results.
  std::vector<store::LocalModel> models;
  models.reserve(options.models.size());
  for (const store::ModelRequest& request : options.models) models.push_back(fetch_model(request));
  if (options.soak) return run_soak(models.front(), options);
  if (names_all_devices(options.choices.front())) return compare_backends(models, options);

  BenchReport report(options.format, options.choices, !options.skips_history);
  try {
    for (const store::LocalModel& model : models) {
      const ModelFile file(model.path);
      for (const LoadChoice& choice : options.choices) run_tests(model, file, choice, options, report);
    }
  } catch (const Error&) {
    report.finish();
    throw;
  }
  report.finish();
}

}  // namespace candor::cli
