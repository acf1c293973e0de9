#include "cli/bench_soak.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <random>
#include <thread>

#include "base/console.h"
#include "base/log.h"
#include "base/signals.h"
#include "base/system_log.h"
#include "cli/json.h"
#include "device/device_fault.h"

namespace candor::cli {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr std::size_t max_listed_events = 100;
// A GPU needs a few seconds to come back from a reset.
constexpr int load_attempts = 4;
constexpr std::chrono::seconds pause_between_loads{1};  // It triples each time.
constexpr std::chrono::minutes pause_between_messages{1};

enum Phase : std::size_t { prompt, generation };
constexpr std::array phase_names = {"prompt", "generation"};

// A tool's result, and the reply to it, token by token. The tokens are drawn beforehand, so that a wrong logit does not
// change the conversation.
struct Turn {
  std::array<std::uint32_t, 2> tokens{};
  bool is_retry = false;  // It takes the place of the turn before, as when an agent edits its history.

  // Of the first time that it was played, and of the latest since.
  std::optional<std::size_t> logits_hash;
  std::array<Seconds, 2> first_times{};
  std::optional<std::array<Seconds, 2>> latest_times;
};

std::vector<Turn> write_conversation(const SoakSettings& settings) {
  std::minstd_rand random;
  std::vector<Turn> turns;
  for (std::uint32_t length = 0, last_start = 0; length + 2 <= settings.context;) {
    Turn& turn = turns.emplace_back(Turn{.is_retry = turns.size() % 5 == 4});
    if (turn.is_retry) length = last_start;
    last_start = length;
    turn.tokens[prompt] = 1 + random() % std::min(settings.most_prompt_tokens, settings.context - length - 1);
    length += turn.tokens[prompt];
    turn.tokens[generation] = 1 + random() % std::min(settings.most_reply_tokens, settings.context - length);
    length += turn.tokens[generation];
  }
  return turns;
}

class Soak {
 public:
  Soak(const ModelFile& file, const std::function<LoadPlan()>& plan, const SoakSettings& settings)
      : file_(file), plan_(plan), settings_(settings), turns_(write_conversation(settings)), engine_(load()) {}

  void run() {
    log::info(fmt::format("playing a conversation of {} turns and {} tokens over and over; Ctrl-C ends it early",
                          turns_.size(), settings_.context));
    const CtrlC ctrl_c;
    started_ = last_message_ = Clock::now();
    while (engine_ && !is_over()) {
      try {
        play_conversation();
      } catch (const Error& error) {
        // A device that has failed, or has made a NaN, takes no more steps.
        const bool is_reset = dynamic_cast<const DeviceFault*>(&error) != nullptr;
        note(is_reset ? resets_ : mismatches_, is_reset ? "reset" : "mismatch", error.cause());
        load_again();
      }
    }
  }

  void print() const {
    Json report = {{"seconds", elapsed().count()},
                   {"conversations", conversations_},
                   {"turns", played_turns_},
                   {"compared_turns", compared_turns_},
                   {"resets", resets_},
                   {"mismatches", mismatches_}};
    std::string text = fmt::format("{} turns in {:.0f} s; {} of them were compared with an earlier time\n",
                                   played_turns_, elapsed().count(), compared_turns_);
    for (const Phase phase : {prompt, generation}) {
      const std::optional<Speeds> now = speeds(phase);
      Json& entry = report[phase_names[phase]];
      if (!now) {
        text += fmt::format("{:<12}drift unknown: no turn was played twice\n", phase_names[phase]);
        continue;
      }
      const double worst = std::min(worst_drifts_[phase].value_or(now->drift()), now->drift());
      entry = {{"first_ts", now->first}, {"last_ts", now->latest}, {"drift", now->drift()}, {"worst_drift", worst}};
      text += fmt::format("{:<12}{:.2f} t/s at first, {:.2f} at last: a drift of {:+.1f}%, and {:+.1f}% at worst\n",
                          phase_names[phase], now->first, now->latest, 100 * now->drift(), 100 * worst);
    }
    report["events"] = events_;
    text += fmt::format("{:<12}{}\n{:<12}{}\n", "resets", resets_, "mismatches", mismatches_);
    console::print(settings_.as_json ? to_text(report, 2) + "\n" : text);
  }

  void expect_no_faults() const {
    if (resets_ + mismatches_ == 0) return;
    throw Error(fmt::format("the soak met resets or mismatches: {} and {}{}", resets_, mismatches_,
                            engine_ ? "" : ", and ended early because the model could not be loaded again"),
                "undo any overclocking, and check the card's cooling and power\n"
                "`candor verify`, `candor doctor` and " +
                    system_log() + " may say more");
  }

 private:
  // Tokens a second, over the turns that have been played more than once.
  struct Speeds {
    double first, latest;
    double drift() const { return latest / first - 1; }
  };

  std::unique_ptr<Engine> load() const {
    auto engine = std::make_unique<Engine>(file_, plan_());
    // So that the first turn's time is not that of a device that has just woken.
    Sequence sequence = engine->new_sequence();
    const std::vector<Token> tokens(std::min(settings_.most_prompt_tokens, settings_.context));
    const Feed feed{&sequence, tokens};
    engine->evaluate({&feed, 1}, [](std::size_t, std::size_t, const LogitRow&) {});
    return engine;
  }

  void load_again() {
    engine_.reset();
    std::chrono::seconds pause = pause_between_loads;
    for (int attempt = 1; !engine_ && attempt <= load_attempts && !CtrlC::pressed(); ++attempt) {
      if (attempt > 1) std::this_thread::sleep_for(std::exchange(pause, 3 * pause));
      try {
        engine_ = load();
      } catch (const Error& error) {
        log::notice(error.about("the model cannot be loaded again").cause());
      } catch (const Stopped&) {
        return;
      }
      if (is_over()) return;
    }
  }

  Seconds elapsed() const { return Clock::now() - started_; }
  bool is_over() const { return CtrlC::pressed() || elapsed() >= settings_.duration; }

  void play_conversation() {
    Sequence sequence = engine_->new_sequence();
    std::minstd_rand random;
    std::size_t last_start = 0;
    for (Turn& turn : turns_) {
      if (turn.is_retry) sequence.rewind(last_start);
      last_start = sequence.tokens().size();
      sequence.set_checkpoint();
      if (!play(turn, sequence, random)) return;
    }
    ++conversations_;
    for (const Phase phase : {prompt, generation}) {
      if (const std::optional<Speeds> now = speeds(phase))
        worst_drifts_[phase] = std::min(worst_drifts_[phase].value_or(now->drift()), now->drift());
    }
  }

  // False if the time ran out first.
  bool play(Turn& turn, Sequence& sequence, std::minstd_rand& random) {
    std::size_t hash = 0;
    std::array<Seconds, 2> times{};
    const auto feed = [&](Phase phase, std::uint32_t count) {
      std::vector<Token> tokens(count);
      for (Token& token : tokens) token = static_cast<Token>(random() % engine_->vocabulary_size());
      const Feed whole{&sequence, tokens};
      const Clock::time_point start = Clock::now();
      const auto take = [&](std::size_t, std::size_t, const LogitRow& logits) {
        times[phase] += Clock::now() - start;
        const std::string_view bytes(reinterpret_cast<const char*>(logits.values.data()), logits.values.size_bytes());
        hash = 31 * hash + std::hash<std::string_view>()(bytes);
      };
      return engine_->evaluate({&whole, 1}, take, [&] { return is_over(); });
    };
    if (!feed(prompt, turn.tokens[prompt])) return false;
    for (std::uint32_t step = 0; step < turn.tokens[generation]; ++step) {
      if (!feed(generation, 1)) return false;
    }

    ++played_turns_;
    if (!turn.logits_hash) {
      turn.logits_hash = hash;
      turn.first_times = times;
    } else {
      ++compared_turns_;
      turn.latest_times = times;
      if (hash != *turn.logits_hash) {
        note(mismatches_, "mismatch",
             fmt::format("the logits of turn {} are not those of its first time", &turn - turns_.data() + 1));
      }
    }
    if (Clock::now() - last_message_ >= pause_between_messages) {
      last_message_ = Clock::now();
      const std::optional<Speeds> now = speeds(generation);
      log::info(fmt::format("{:.0f} min: {} turns, {} resets, {} mismatches{}", elapsed().count() / 60, played_turns_,
                            resets_, mismatches_, now ? fmt::format(", generation {:+.1f}%", 100 * now->drift()) : ""));
    }
    return true;
  }

  std::optional<Speeds> speeds(Phase phase) const {
    double tokens = 0;
    Seconds first{};
    Seconds latest{};
    for (const Turn& turn : turns_) {
      if (!turn.latest_times) continue;
      tokens += turn.tokens[phase];
      first += turn.first_times[phase];
      latest += (*turn.latest_times)[phase];
    }
    if (tokens == 0) return std::nullopt;
    return Speeds{tokens / first.count(), tokens / latest.count()};
  }

  void note(std::uint64_t& count, const char* kind, const std::string& cause) {
    ++count;
    if (events_.size() == max_listed_events) return;
    events_.push_back({{"seconds", elapsed().count()}, {"kind", kind}, {"cause", cause}});
    log::notice(fmt::format("a {} after {:.0f} s: {}", kind, elapsed().count(), cause));
  }

  const ModelFile& file_;
  const std::function<LoadPlan()>& plan_;
  const SoakSettings& settings_;
  std::vector<Turn> turns_;
  std::unique_ptr<Engine> engine_;
  Clock::time_point started_, last_message_;
  std::uint64_t conversations_ = 0, played_turns_ = 0, compared_turns_ = 0, resets_ = 0, mismatches_ = 0;
  std::array<std::optional<double>, 2> worst_drifts_;  // At the end of any conversation.
  Json events_ = Json::array();
};

}  // namespace

void soak(const ModelFile& file, const std::function<LoadPlan()>& plan, const SoakSettings& settings) {
  Soak soak(file, plan, settings);
  soak.run();
  soak.print();
  CtrlC::throw_if_pressed();
  soak.expect_no_faults();
}

}  // namespace candor::cli
