#include "server/worker_link.h"

#include "base/signals.h"

namespace candor::server {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_notices = 32;
constexpr std::chrono::seconds saving_patience = 60s;

}  // namespace

void Inbox::post(Event event) {
  const std::lock_guard lock(mutex_);
  events_.push_back(std::move(event));
  changed_.notify_one();
}

void Inbox::fail(Failed failed) {
  const std::lock_guard lock(mutex_);
  failed_ = std::move(failed);
  changed_.notify_one();
}

void Inbox::cancel() {
  const std::lock_guard lock(mutex_);
  is_cancelled_ = true;
  changed_.notify_one();
}

void Inbox::throw_if_cancelled() {
  const std::lock_guard lock(mutex_);
  if (is_cancelled_) throw Stopped(Stopped::By::closed_pipe);
}

std::optional<Event> Inbox::take(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  if (!changed_.wait_for(lock, patience, [&] { return is_cancelled_ || failed_ || !events_.empty(); }))
    return std::nullopt;
  if (is_cancelled_) throw Stopped(Stopped::By::closed_pipe);
  if (events_.empty()) throw failed_.value().failure();
  Event event = std::move(events_.front());
  events_.pop_front();
  return event;
}

Failed WorkerLink::death(std::chrono::milliseconds patience) {
  return {.kind = Failure::Kind::broken,
          .cause = "the model's process " + process_.finish(patience),
          .remedy = "the next request loads the model again; `candor doctor` may say what happened",
          .blames_gpu = process_.has_failed()};
}

void WorkerLink::note(const Notice& notice) {
  const std::lock_guard lock(mutex_);
  if (notices_.size() == max_notices) notices_.erase(notices_.begin());
  notices_.push_back(notice.text);
}

WorkerLink::Answer WorkerLink::ask(const Order& order, std::chrono::milliseconds patience) {
  process_.channel().send(encode(order));
  Answer answer;
  while (process_.channel().wait(patience)) {
    const std::optional<std::string> message = process_.channel().receive();
    if (!message) return {.failed = death(5s)};
    const Report report = decode_report(*message);
    if (const auto* notice = std::get_if<Notice>(&report)) note(*notice);
    if (const auto* card = std::get_if<Card>(&report)) answer.layout.card = *card;
    if (const auto* failed = std::get_if<Failed>(&report)) return {answer.layout, *failed};
    if (const auto* layout = std::get_if<Layout>(&report)) return {*layout};
    if (const auto* survey = std::get_if<Survey>(&report)) return {.survey = *survey};
  }
  process_.finish(0s);
  return {.failed = Failed{.kind = Failure::Kind::broken,
                           .cause = fmt::format("the model did not load within {} s", patience.count() / 1000),
                           .remedy = "OLLAMA_LOAD_TIMEOUT gives it longer",
                           .blames_gpu = true}};
}

void WorkerLink::deliver(Report& report) {
  if (const auto* notice = std::get_if<Notice>(&report)) return note(*notice);
  const std::lock_guard lock(mutex_);
  if (const auto* workload = std::get_if<Workload>(&report)) processing_ = workload->processing;
  if (auto* progress = std::get_if<Progress>(&report); progress != nullptr && inboxes_.contains(progress->id)) {
    const bool is_last = progress->event.kind == Event::Kind::done;
    inboxes_.at(progress->id)->post(std::move(progress->event));
    if (is_last) inboxes_.erase(progress->id);
  }
  if (const auto* failed = std::get_if<Failed>(&report); failed != nullptr && failed->id) {
    if (const auto inbox = inboxes_.extract(*failed->id)) inbox.mapped()->fail(*failed);
  }
}

void WorkerLink::listen(std::function<void(const Failed&)> on_end) {
  listener_ = std::thread([this, on_end = std::move(on_end)] {
    std::optional<Failed> last_word;
    while (!last_word) {
      const std::optional<std::string> message = process_.channel().receive();
      Report report = message ? decode_report(*message) : death(5s);
      deliver(report);
      if (const auto* failed = std::get_if<Failed>(&report); failed != nullptr && !failed->id) last_word = *failed;
    }
    on_end(*last_word);
    const std::lock_guard lock(mutex_);
    ending_ = last_word;
    for (const auto& [id, inbox] : std::exchange(inboxes_, {})) inbox->fail(*last_word);
  });
}

std::uint64_t WorkerLink::submit(Request request, std::shared_ptr<Inbox> inbox) {
  std::unique_lock lock(mutex_);
  if (ending_) throw ending_->failure();
  const std::uint64_t id = next_id_++;
  inboxes_[id] = std::move(inbox);
  lock.unlock();
  process_.channel().send(encode(Order(Submit{id, std::move(request)})));
  return id;
}

void WorkerLink::withdraw(std::uint64_t id) {
  std::unique_lock lock(mutex_);
  const bool is_under_way = inboxes_.erase(id) > 0;
  lock.unlock();
  if (is_under_way) process_.channel().send(encode(Order(Cancel{id})));
}

void WorkerLink::stop() {
  process_.channel().end_sending();
  process_.finish(saving_patience);
  if (listener_.joinable()) listener_.join();
}

std::vector<std::string> WorkerLink::notices() const {
  const std::lock_guard lock(mutex_);
  return notices_;
}

std::uint64_t WorkerLink::processing() const {
  const std::lock_guard lock(mutex_);
  return processing_;
}

}  // namespace candor::server
