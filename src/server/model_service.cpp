#include "server/model_service.h"

#include "base/log.h"
#include "base/signals.h"

namespace candor::server {

class ModelService::WorkerTicket final : public Ticket {
 public:
  WorkerTicket(ModelService& service, store::NamedModel model, const Demands& demands, Request request)
      : service_(service), model_(std::move(model)), demands_(demands), request_(std::move(request)) {
    const std::lock_guard lock(service_.mutex_);
    if (service_.requests_ >= service_.max_requests_) {
      throw Failure(Failure::Kind::unavailable, fmt::format("the queue is full, with {} requests", service_.requests_),
                    "try again soon; OLLAMA_MAX_QUEUE sets its length");
    }
    ++service_.requests_;
  }
  WorkerTicket(const WorkerTicket&) = delete;
  WorkerTicket& operator=(const WorkerTicket&) = delete;
  ~WorkerTicket() override { close(&Counters::cancelled); }

  std::optional<Event> next(std::chrono::milliseconds patience) override {
    try {
      if (request_) submit();
      std::optional<Event> event = inbox_->take(patience);
      if (event && generates_) service_.generated_tokens_ += event->tokens.size();
      if (event && event->kind == Event::Kind::done) {
        event->usage.load_ns = load_time_.count();
        event->usage.total_ns = std::chrono::nanoseconds(Clock::now() - started_at_).count();
        log::detail(fmt::format("{}: {} prompt tokens, {} of them cached, and {} of reply in {:.2f} s", model_.name,
                                event->usage.prompt_tokens, event->usage.cached_tokens, event->usage.reply_tokens,
                                static_cast<double>(event->usage.total_ns) * 1e-9));
        close(&Counters::finished, event->usage);
      }
      return event;
    } catch (const Error&) {
      close(&Counters::failed);
      throw;
    }
  }

  void cancel() override { inbox_->cancel(); }

 private:
  using Clock = std::chrono::steady_clock;

  void submit() {
    Request request = std::exchange(request_, std::nullopt).value();
    generates_ = request.task == Task::generate;
    worker_ = service_.residents_.acquire(model_, demands_, [&] { inbox_->throw_if_cancelled(); });
    load_time_ = Clock::now() - started_at_;
    id_ = worker_->submit(std::move(request), inbox_);
  }

  void close(std::uint64_t Counters::*outcome, const Usage& usage = {}) {
    if (std::exchange(is_closed_, true)) return;
    if (id_) worker_->withdraw(*id_);
    worker_.reset();
    const std::lock_guard lock(service_.mutex_);
    --service_.requests_;
    Counters& counters = service_.counters_;
    ++(counters.*outcome);
    counters.prompt_tokens += usage.prompt_ns > 0 ? usage.prompt_tokens - usage.cached_tokens : 0;
    counters.cached_tokens += usage.cached_tokens;
    counters.reply_tokens += usage.reply_tokens;
    counters.prompt_seconds += static_cast<double>(usage.prompt_ns) * 1e-9;
    counters.reply_seconds += static_cast<double>(usage.reply_ns) * 1e-9;
  }

  ModelService& service_;
  store::NamedModel model_;
  Demands demands_;
  std::optional<Request> request_;  // Until it is submitted.
  Clock::time_point started_at_ = Clock::now();
  std::chrono::nanoseconds load_time_{};
  std::shared_ptr<Inbox> inbox_ = std::make_shared<Inbox>();
  std::shared_ptr<WorkerLink> worker_;
  std::optional<std::uint64_t> id_;
  bool generates_ = false;
  bool is_closed_ = false;
};

ModelService::ModelService(ResidentSettings settings, std::optional<store::NamedModel> fixed_model,
                           std::size_t max_requests)
    : fixed_model_(std::move(fixed_model)), max_requests_(max_requests), residents_(std::move(settings)) {}

void ModelService::load_fixed_model() {
  if (fixed_model_) residents_.acquire(*fixed_model_, {}, [] {});
  is_ready_ = true;
}

void ModelService::recover() {
  try {
    if (residents_.gpu_failure() && !is_draining_) load_fixed_model();
  } catch (const Error& error) {
    log::error(error.what());
  }
}

void ModelService::expect_ready() const {
  if (!is_ready_) throw Failure(Failure::Kind::unavailable, "the model is loading");
}

std::vector<store::NamedModel> ModelService::models() {
  expect_ready();
  return fixed_model_ ? std::vector{*fixed_model_} : store::list_library();
}

store::NamedModel ModelService::find(const std::string& name) {
  expect_ready();
  if (fixed_model_) return *fixed_model_;
  if (name.empty()) throw Failure(Failure::Kind::bad_request, "model is required");
  if (const std::optional<store::NamedModel> model = store::find_in_library(name)) return *model;
  throw Failure(Failure::Kind::unknown_model, fmt::format("model {} not found", quote(name)),
                "pull it first; `candor list` shows what is here");
}

std::shared_ptr<Ticket> ModelService::start(const store::NamedModel& model, const Demands& demands, Request request) {
  expect_ready();
  return std::make_shared<WorkerTicket>(*this, model, demands, std::move(request));
}

void ModelService::unload(const store::NamedModel& model) {
  if (!fixed_model_) residents_.unload(model);
}

void ModelService::check_health() {
  expect_ready();
  if (is_draining_) throw Failure(Failure::Kind::unavailable, "the server is shutting down");
  if (const std::optional<std::string> cause = residents_.gpu_failure())
    throw Failure(Failure::Kind::unavailable, "the GPU has failed: " + *cause);
}

Counters ModelService::counters() {
  const std::uint64_t loads = residents_.loads();
  const std::uint64_t processing = residents_.processing();
  const std::lock_guard lock(mutex_);
  Counters counters = counters_;
  counters.loads = loads;
  counters.generated_tokens = generated_tokens_;
  counters.processing = processing;
  counters.waiting = requests_ - std::min<std::uint64_t>(requests_, processing);
  return counters;
}

}  // namespace candor::server
