#include "server/worker/serving.h"

#include <condition_variable>
#include <deque>
#include <map>
#include <thread>

#include "base/disk.h"
#include "base/environment.h"
#include "base/signals.h"
#include "base/stack.h"
#include "engine/embed.h"
#include "server/worker/reply_job.h"

namespace candor::server {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

// Shorter first turns are not worth a checkpoint of their own.
constexpr std::size_t min_preamble_tokens = 256;

// From one thread to another.
template <class Item>
class Queue {
 public:
  void push(Item item) {
    const std::lock_guard lock(mutex_);
    items_.push_back(std::move(item));
    changed_.notify_one();
  }

  void close() {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
    changed_.notify_one();
  }

  // Whether pop() would not wait.
  bool is_ready() const {
    const std::lock_guard lock(mutex_);
    return is_closed_ || !items_.empty();
  }

  // Nothing once it is closed, whatever it holds.
  std::optional<Item> pop() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return is_closed_ || !items_.empty(); });
    if (is_closed_) return std::nullopt;
    std::optional<Item> item = std::move(items_.front());
    items_.pop_front();
    return item;
  }

 private:
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Item> items_;
  bool is_closed_ = false;
};

// Three threads, so that neither a cancellation nor the engine waits for a long prompt to be tokenized.
class Serving {
 public:
  Serving(Channel& channel, const OpenModel& model, const WorkerSettings& settings, Engine& engine)
      : channel_(channel),
        model_(model),
        settings_(settings),
        engine_(engine),
        context_(engine.context()),
        scheduler_(engine, {environment::cache_folder() / "prefixes", settings.disk_cache_bytes,
                            model.file.path().string() + file_stamp(model.file.path())}) {}

  void run() {
    const std::jthread preparer([this] {
      while (std::optional<Arrival> arrival = arrivals_.pop())
        with_full_stack([&] { prepare(arrival->client, arrival->request); });
    });
    const std::jthread listener([this](const std::stop_token& stop) { with_full_stack([&] { listen(stop); }); });
    std::size_t reported = 0;
    const auto report_workload = [&] {
      if (std::exchange(reported, scheduler_.running()) != scheduler_.running())
        channel_.send(encode(Report(Workload{reported})));
    };
    while (true) {
      const bool is_idle = scheduler_.running() + scheduler_.waiting() == 0;
      if (is_idle) scheduler_.save([&] { return tasks_.is_ready(); });
      if (!is_idle && !tasks_.is_ready()) {
        scheduler_.step([&] {
          report_workload();
          return tasks_.is_ready();
        });
      } else if (const std::optional<Work> work = tasks_.pop()) {
        (*work)();
      } else {
        break;
      }
      report_workload();
    }
    scheduler_.save([] { return false; });
  }

 private:
  struct Arrival {
    std::shared_ptr<Client> client;
    Request request;
  };
  using Work = std::function<void()>;  // For the engine's thread.

  void listen(const std::stop_token& stop) {
    std::map<std::uint64_t, std::weak_ptr<Client>> clients;
    while (!stop.stop_requested()) {
      if (!channel_.wait(100ms)) continue;
      const std::optional<std::string> message = channel_.receive();
      if (!message) break;
      Order order = decode_order(*message);
      if (auto* submit = std::get_if<Submit>(&order)) {
        std::erase_if(clients, [](const auto& entry) { return entry.second.expired(); });
        const auto client = std::make_shared<Client>(channel_, submit->id);
        clients[submit->id] = client;
        arrivals_.push({client, std::move(submit->request)});
      } else if (const std::shared_ptr<Client> client = clients[std::get<Cancel>(order).id].lock()) {
        client->is_gone = true;
      }
    }
    arrivals_.close();
    tasks_.close();
  }

  void prepare(const std::shared_ptr<Client>& client, Request& request) {
    if (client->is_gone) return;
    try {
      if (request.task == Task::generate) return prepare_reply(client, request);
      if (request.task == Task::embed) return prepare_embeddings(client, request);
      Usage usage{.context = context_};
      Event output;
      if (request.task == Task::tokenize) output = tokenized(request);
      usage.prompt_tokens = output.tokens.size();
      client->send({.kind = Event::Kind::accepted, .usage = usage});
      if (request.task == Task::tokenize) client->send(std::move(output));
      client->send({.kind = Event::Kind::done, .usage = usage});
    } catch (const std::exception& error) {
      client->fail(error);
    }
  }

  Event tokenized(const Request& request) const {
    PreparedPrompt prompt = prepare_prompt(model_, settings_, request);
    Event output{.delta = {.content = prompt.text}, .tokens = std::move(prompt.tokens)};
    for (const Token token : output.tokens) {
      output.pieces.emplace_back(model_.tokenizer.bytes(token));
      if (!request.dialogue) output.delta.content += output.pieces.back();
    }
    return output;
  }

  void prepare_reply(const std::shared_ptr<Client>& client, Request& request) {
    if (model_.embeds) throw Error(fmt::format("{} gives embeddings, not text", model_.name));
    if (!request.max_tokens) request.max_tokens = settings_.max_tokens;
    PreparedPrompt prepared = prepare_prompt(model_, settings_, request, context_);
    if (!prepared.grammar.empty() && request.grammar.empty() && !std::exchange(request.stops, {}).empty())
      prepared.notices.emplace_back(
          "stop strings are not applied, since they could cut a reply that must fit a schema");
    std::unique_ptr<grammar::Constraint> constraint;
    if (!prepared.grammar.empty()) {
      if (!token_index_) token_index_.emplace(model_.tokenizer);
      constraint = std::make_unique<grammar::Constraint>(prepared.grammar, *token_index_);
    }
    const Usage usage{.context = context_,
                      .prompt_tokens = static_cast<std::uint32_t>(prepared.tokens.size()),
                      .dropped_tokens = prepared.dropped_tokens};
    Prompt prompt{std::move(prepared.tokens), request.use_cache};
    for (std::size_t at = min_preamble_tokens; at < prompt.tokens.size() && !prompt.preamble; ++at) {
      if (model_.tokenizer.is_control(prompt.tokens[at])) prompt.preamble = at + 1;
    }
    // Shared only because a Work must be copyable.
    const auto job = std::make_shared<std::unique_ptr<Job>>(
        std::make_unique<ReplyJob>(client, model_, request, usage, std::move(prepared.parser), std::move(constraint)));
    client->send({.kind = Event::Kind::accepted, .notices = prepared.notices, .usage = usage});
    tasks_.push([this, job, prompt] { scheduler_.add(prompt, std::move(*job)); });
  }

  void prepare_embeddings(const std::shared_ptr<Client>& client, const Request& request) {
    if (!model_.embeds) {
      throw Error(fmt::format("{} gives text, not embeddings", model_.name),
                  "use an embedding model, or start the server with -m and --embeddings");
    }
    Event accepted{.kind = Event::Kind::accepted, .usage = {.context = context_}};
    const std::vector<std::vector<Token>> texts = prepare_texts(model_, request, accepted.usage);
    if (accepted.usage.dropped_tokens > 0)
      accepted.notices = {fmt::format("as asked, {} tokens were cut from the texts", accepted.usage.dropped_tokens)};
    client->send(accepted);
    tasks_.push([this, client, texts, usage = accepted.usage] { embed_for(*client, texts, usage); });
  }

  void embed_for(const Client& client, std::span<const std::vector<Token>> texts, Usage usage) {
    const Clock::time_point started = Clock::now();
    while (!texts.empty() && !client.is_gone) {
      const std::size_t count = std::min<std::size_t>(texts.size(), engine_.sequences());
      embed(engine_, texts.first(count), [&](std::size_t /*index*/, std::span<const float> embedding) {
        client.send({.embedding = {embedding.begin(), embedding.end()}});
      });
      texts = texts.subspan(count);
    }
    usage.prompt_ns = std::chrono::nanoseconds(Clock::now() - started).count();
    client.send({.kind = Event::Kind::done, .usage = usage});
  }

  Channel& channel_;
  const OpenModel& model_;
  const WorkerSettings& settings_;
  Engine& engine_;
  std::uint32_t context_;
  std::optional<grammar::TokenIndex> token_index_;  // Built for the first grammar.
  Scheduler scheduler_;
  Queue<Arrival> arrivals_;
  Queue<Work> tasks_;
};

}  // namespace

void serve_requests(Channel& channel, const OpenModel& model, const WorkerSettings& settings, Engine& engine) {
  Serving(channel, model, settings, engine).run();
}

}  // namespace candor::server
