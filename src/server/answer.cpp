#include "server/answer.h"

#include <mutex>
#include <utility>

#include "base/log.h"
#include "server/model_defaults.h"

namespace candor::server {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds heartbeat_period = 3s;
// Clients refuse long headers; Node's limit is 16 KiB for all together.
constexpr std::size_t max_notices = 16, max_header_notice_bytes = 400;

template <class Item>
void extend(std::vector<Item>& items, const std::vector<Item>& more) {
  items.insert(items.end(), more.begin(), more.end());
}

void add_output(Event& sum, const Event& output) {
  sum.delta.reasoning += output.delta.reasoning;
  sum.delta.content += output.delta.content;
  extend(sum.delta.calls, output.delta.calls);
  extend(sum.tokens, output.tokens);
  extend(sum.pieces, output.pieces);
  extend(sum.odds, output.odds);
  extend(sum.embedding, output.embedding);
}

Event ended_by(Event outputs, const Event& done) {
  outputs.kind = done.kind;
  outputs.usage = done.usage;
  outputs.finish = done.finish;
  outputs.stop_string = done.stop_string;
  return outputs;
}

// Behind a proxy, /api/ps may be another machine's.
void tell_place(Exchange& exchange, Service& service, const store::NamedModel& model, std::uint32_t context) {
  for (const Running& running : service.running()) {
    if (running.model.path != model.path || running.context != context) continue;
    exchange.add_header("Candor-Devices", name_devices(running.devices));
    return exchange.add_header("Candor-Context", std::to_string(context));
  }
}

}  // namespace

store::NamedModel find_model(Service& service, const std::string& name) {
  if (name.empty() && !service.has_fixed_model()) throw Error("model is required", "/v1/models lists the names");
  return service.find(name);
}

struct Answer::Watch::Target {
  std::mutex mutex;
  Ticket* ticket = nullptr;
};

Answer::Watch::Watch(Exchange& exchange, Ticket& ticket) : target_(std::make_shared<Target>()) {
  target_->ticket = &ticket;
  exchange.on_disconnect([target = target_] {
    const std::lock_guard lock(target->mutex);
    if (target->ticket) target->ticket->cancel();
  });
}

Answer::Watch::~Watch() {
  const std::lock_guard lock(target_->mutex);
  target_->ticket = nullptr;
}

Answer::Answer(Exchange& exchange, Service& service, Query query) {
  const store::NamedModel named = find_model(service, query.model);
  model_ = query.model.empty() ? named.name : query.model;
  extend(query.notices, apply_layers(named.layers, query.request));
  ticket_ = service.start(named, query.demands, std::move(query.request));
  watch_.emplace(exchange, *ticket_);

  std::optional<Event> accepted;
  while (!accepted) accepted = ticket_->next(heartbeat_period);
  accepted_usage_ = accepted->usage;
  tell_place(exchange, service, named, accepted_usage_.context);
  notices_ = std::move(accepted->notices);
  extend(notices_, query.notices);
  if (const std::size_t count = notices_.size(); count > max_notices) {
    notices_.resize(max_notices);
    notices_.back() = fmt::format("there are {} more notices", count - max_notices + 1);
  }
  for (const std::string& notice : notices_) {
    exchange.add_header("Candor-Notice", std::string_view(notice).substr(0, max_header_notice_bytes));
    log::detail(quote(notice));
  }
}

Event Answer::stream(FunctionRef<void(const Event&)> on_output, FunctionRef<void()> on_silence) {
  Event held;
  for (auto heartbeat_at = Clock::now() + heartbeat_period;;) {
    const auto patience = std::chrono::ceil<std::chrono::milliseconds>(heartbeat_at - Clock::now());
    const std::optional<Event> event = ticket_->next(std::max(patience, 0ms));
    if (event) add_output(held, *event);
    const bool says_something = !held.delta.empty() || !held.odds.empty() || !held.embedding.empty();
    if (says_something) on_output(std::exchange(held, {}));
    if (event && event->kind == Event::Kind::done) return ended_by(std::move(held), *event);
    if (!says_something && Clock::now() < heartbeat_at) continue;
    if (!says_something) on_silence();
    heartbeat_at = Clock::now() + heartbeat_period;
  }
}

Event Answer::collect() {
  Event sum;
  const Event done = stream([&](const Event& output) { add_output(sum, output); }, [] {});
  add_output(sum, done);
  return ended_by(std::move(sum), done);
}

}  // namespace candor::server
