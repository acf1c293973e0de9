#include "server/residents.h"

#include <algorithm>

#include "base/disk.h"
#include "base/log.h"
#include "engine/stored_settings.h"
#include "formats/json.h"

namespace candor::server {
namespace {

using Clock = std::chrono::system_clock;
using namespace std::chrono_literals;

// Names that differ only in their system message or parameters share a worker.
std::string key_of(const store::NamedModel& model) {
  return fmt::format("{}\n{}\n{}", model.path.string(), file_stamp(model.path), model.layers.go_template.value_or(""));
}

std::string card_key_of(const store::NamedModel& model) { return key_of(model) + "\n" + model.layers.parameters; }

bool uses_gpu(const Layout& layout) { return std::ranges::any_of(layout.devices, &DevicePart::is_gpu); }

// Clients have no business with the server's paths.
Failure without_path(Failed failed, const store::NamedModel& model) {
  for (std::string* text : {&failed.cause, &failed.remedy}) *text = store::without_paths(*text, model.path);
  return failed.failure();
}

}  // namespace

struct Residents::Resident {
  std::string key;
  store::NamedModel model;
  std::unique_ptr<WorkerLink> worker;
  Layout layout;
  std::uint32_t largest_demand = 0;  // No reload would serve a num_ctx up to this any better.
  std::uint32_t largest_wish = 0;
  bool has_exact_context = false;  // Which says nothing of what a later load would have.
  std::size_t users = 0;
  Clock::time_point used_at = Clock::now();
  std::chrono::duration<double> keep_alive{-1};
  bool is_leaving = false;  // It takes no more requests, and goes after the last.
  bool makes_way = false;   // Only for the load under way, which may be given up.

  std::optional<Clock::time_point> expiry() const {
    if (keep_alive < 0s || keep_alive > 24h * 365 * 100) return std::nullopt;
    return (users > 0 ? Clock::now() : used_at) + std::chrono::duration_cast<Clock::duration>(keep_alive);
  }
};

// The sole right to load. It is taken once nothing is on its way out, so that free memory can be measured.
class Residents::Turn {
 public:
  Turn(Residents& all, Lock& lock) : all_(all), lock_(lock) { all.is_loading_ = true; }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    if (!lock_) lock_.lock();
    for (Resident& resident : all_.residents_) {
      if (std::exchange(resident.makes_way, false)) resident.is_leaving = false;
    }
    all_.is_loading_ = false;
    all_.changed_.notify_all();
  }

  static bool is_free(const Residents& all) {
    return !all.is_loading_ && std::ranges::none_of(all.residents_, [](const Resident& some) {
      return some.is_leaving && some.users == 0;
    });
  }

 private:
  Residents& all_;
  Lock& lock_;
};

Residents::Residents(ResidentSettings settings) : settings_(std::move(settings)), reaper_([this] { reap(); }) {}

Residents::~Residents() {
  Lock lock(mutex_);
  is_closing_ = true;
  changed_.notify_all();
  lock.unlock();
  reaper_.join();
}

void Residents::reap() {
  Lock lock(mutex_);
  while (!is_closing_ || !residents_.empty()) {
    const auto due = std::ranges::find_if(residents_, [&](const Resident& some) {
      const bool has_expired = !is_loading_ && some.expiry().value_or(Clock::time_point::max()) <= Clock::now();
      return some.users == 0 && (some.is_leaving || is_closing_ || has_expired);
    });
    if (due == residents_.end()) {
      changed_.wait_for(lock, 200ms);
      continue;
    }
    due->is_leaving = true;
    due->makes_way = false;
    const std::string name = due->model.name;
    lock.unlock();
    due->worker->stop();
    log::info(fmt::format("unloaded {}", name));
    lock.lock();
    residents_.erase(due);
    changed_.notify_all();
  }
}

Residents::Resident* Residents::find(const std::string& key) {
  const auto found =
      std::ranges::find_if(residents_, [&](const Resident& some) { return some.key == key && !some.is_leaving; });
  return found == residents_.end() ? nullptr : &*found;
}

// The num_ctx of its Modelfile, or 0. Unlike a request's, it is no reason to refuse.
std::uint32_t Residents::wish_of(const store::NamedModel& model) const {
  if (settings_.fixed_key || model.layers.parameters.empty()) return 0;
  const double context = Json::parse(model.layers.parameters, "the model's parameters")["num_ctx"].number_or(0);
  return static_cast<std::uint32_t>(std::clamp<double>(context, 0, UINT32_MAX));
}

bool Residents::serves(const Resident& resident, const store::NamedModel& model, const Demands& demands) const {
  const std::optional<std::uint32_t> context = demands.context;
  const std::uint32_t served = resident.layout.card.context;
  if (demands.is_exact) return context == served;
  if (wish_of(model) > std::max(served, resident.largest_wish)) return false;
  if (context.value_or(0) <= std::max(served, resident.largest_demand)) return true;
  if (!settings_.fixed_key) return false;
  if (resident.layout.accepts_smaller_context) return true;
  throw context_refusal(resident.model.name, context.value_or(0), served,
                        "the server was started with that, and -c sets it");
}

void Residents::wait(Lock& lock, FunctionRef<void()> check, FunctionRef<bool()> is_over) {
  for (check(); !is_over(); check()) changed_.wait_for(lock, 100ms);
}

std::shared_ptr<WorkerLink> Residents::acquire(const store::NamedModel& model, const Demands& demands,
                                               FunctionRef<void()> check) {
  const std::string key = key_of(model);
  Lock lock(mutex_);
  Resident* resident = nullptr;
  wait(lock, check, [&] {
    resident = find(key);
    if (resident != nullptr && !serves(*resident, model, demands)) resident = nullptr;
    return resident != nullptr || Turn::is_free(*this);
  });
  if (resident == nullptr) resident = &load(model, settings_.fixed_key ? Demands() : demands, lock, check);
  resident->model = model;
  if (!settings_.fixed_key) resident->keep_alive = demands.keep_alive.value_or(resident->keep_alive);
  ++resident->users;
  lock.unlock();
  return {resident->worker.get(), [this, resident](WorkerLink* /*worker*/) {
            const Lock held(mutex_);
            --resident->users;
            resident->used_at = Clock::now();
            changed_.notify_all();
          }};
}

std::vector<HeldMemory> Residents::held_memory() const {
  std::vector<HeldMemory> held;
  for (const Resident& resident : residents_) {
    std::ranges::copy(resident.layout.arenas, std::back_inserter(held));
    // The host gives memory only as it is touched.
    held.push_back({"cpu", resident.worker->private_bytes().value_or(0)});
  }
  return held;
}

PlanOrder Residents::order_for(const store::NamedModel& model) const {
  PlanOrder order{model.name, model.path.string(), settings_.fixed_key.value_or(model.name), model.layers.go_template,
                  settings_.chat_template};
  order.wished_context = wish_of(model);
  order.held = held_memory();
  return order;
}

Residents::Resident& Residents::load(const store::NamedModel& model, const Demands& demands, Lock& lock,
                                     FunctionRef<void()> check) {
  const Turn turn(*this, lock);
  const std::optional<std::uint32_t> context = demands.context;
  const std::string key = key_of(model);
  PlanOrder order = order_for(model);
  order.least_context = context;
  order.is_exact = demands.is_exact;
  order.wished_context = std::max(order.wished_context, known_card(model).value_or(Card()).context);
  bool is_on_gpu = false;
  auto worker = std::make_unique<WorkerLink>(settings_.worker_arguments);
  const auto ask = [&](const Order& some) {
    lock.unlock();
    const WorkerLink::Answer answer = worker->ask(some, settings_.load_patience);
    if (answer.failed) worker.reset();
    lock.lock();
    if (!answer.failed) return answer.layout;
    if (is_on_gpu && answer.failed->blames_gpu) gpu_failure_ = answer.failed->cause;
    throw without_path(*answer.failed, model);
  };

  const Layout planned = ask(order);
  is_on_gpu = uses_gpu(planned);
  Resident* const smaller = find(key);
  if (smaller != nullptr && !demands.is_exact && planned.card.context <= smaller->layout.card.context) {
    smaller->largest_demand = std::max(smaller->largest_demand, context.value_or(0));
    smaller->largest_wish = std::max(smaller->largest_wish, order.wished_context);
    return *smaller;
  }
  make_way(planned, smaller, lock, check);
  const Layout layout = ask(LoadOrder());

  log::info(fmt::format("{} on {}, context {} tokens", model.name, name_devices(layout.devices), layout.card.context));
  if (layout.card.context < order.wished_context && !demands.is_exact) {
    log::notice(
        fmt::format("its Modelfile, or what clients were told, has a context of {} tokens, which cannot be served",
                    order.wished_context));
    cards_.erase(card_key_of(model));
  }
  if (uses_gpu(layout)) gpu_failure_.reset();
  ++loads_;
  Resident& resident = residents_.emplace_back(
      Resident{key, model, std::move(worker), layout, context.value_or(0), order.wished_context, demands.is_exact});
  if (!settings_.fixed_key) resident.keep_alive = settings_.keep_alive;
  resident.worker->listen([this, &resident](const Failed& why) { note_end(resident, why); });
  return resident;
}

// Idle models go before busy ones, and of those the one that was used longest ago. A busy one finishes its requests.
void Residents::make_way(const Layout& layout, Resident* replaced, Lock& lock, FunctionRef<void()> check) {
  const auto dismiss = [](Resident& resident) { resident.is_leaving = resident.makes_way = true; };
  if (replaced != nullptr) dismiss(*replaced);
  const auto bytes_on = [](const Resident& resident, const DevicePart& device) {
    const auto part = std::ranges::find(resident.layout.devices, device.identity, &DevicePart::identity);
    return part == resident.layout.devices.end() ? 0 : part->bytes;
  };
  // Returns the device that lacks room beside those that stay, or beside all.
  const auto crowded = [&](bool counts_leaving) {
    return std::ranges::find_if(layout.devices, [&](const DevicePart& device) {
      std::uint64_t bytes = device.bytes;
      for (const Resident& other : residents_)
        bytes += counts_leaving || !other.is_leaving ? bytes_on(other, device) : 0;
      return bytes > device.budget_bytes.value_or(bytes);
    });
  };
  const std::size_t max_models = settings_.max_models.value_or(SIZE_MAX);
  while (true) {
    const auto device = crowded(false);
    const std::size_t staying = std::ranges::count(residents_, false, &Resident::is_leaving);
    if (device == layout.devices.end() && staying < max_models) break;
    const auto rank = [&](const Resident& some) {
      const bool would_help = device == layout.devices.end() || bytes_on(some, *device) > 0;
      return std::tuple(some.is_leaving, !would_help, some.users > 0, some.used_at);
    };
    if (staying == 0) break;
    dismiss(*std::ranges::min_element(residents_, {}, rank));
  }
  changed_.notify_all();
  wait(lock, check,
       [&] { return residents_.empty() || (crowded(true) == layout.devices.end() && residents_.size() < max_models); });
  for (Resident& resident : residents_) resident.makes_way = false;
}

void Residents::note_end(Resident& resident, const Failed& why) {
  const Lock lock(mutex_);
  if (why.blames_gpu && uses_gpu(resident.layout)) gpu_failure_ = why.cause;
  if (!resident.is_leaving || resident.users > 0) log::error(fmt::format("{}: {}", resident.model.name, why.cause));
  resident.is_leaving = true;
  resident.makes_way = false;
  changed_.notify_all();
}

void Residents::unload(const store::NamedModel& model) {
  const std::string key = key_of(model);
  Lock lock(mutex_);
  if (Resident* resident = find(key)) resident->is_leaving = true;
  changed_.notify_all();
  changed_.wait(lock, [&] {
    return std::ranges::none_of(
        residents_, [&](const Resident& some) { return some.key == key && some.is_leaving && some.users == 0; });
  });
}

// What is returned counts as advertised.
std::optional<Card> Residents::known_card(const store::NamedModel& model) {
  if (const std::string stamp = file_stamp(stored_settings_file()); std::exchange(cards_stamp_, stamp) != stamp)
    cards_.clear();
  const std::string key = card_key_of(model);
  if (const Resident* resident = find(key_of(model)); resident != nullptr && serves(*resident, model, {})) {
    if (resident->has_exact_context) return resident->layout.card;
    cards_[key] = resident->layout.card;
  }
  return cards_.contains(key) ? std::optional(cards_.at(key)) : std::nullopt;
}

// It does not wait for a load, whose memory is not counted as held. So a card that is made meanwhile may promise too
// little, and is not kept.
std::vector<Card> Residents::cards(const std::vector<store::NamedModel>& models) {
  std::vector<Card> cards;
  std::unique_lock making(making_cards_, std::defer_lock);
  std::optional<WorkerLink> planner;
  while (cards.size() < models.size()) {
    const store::NamedModel& model = models[cards.size()];
    Lock lock(mutex_);
    if (const std::optional<Card> card = known_card(model)) {
      cards.push_back(*card);
      continue;
    }
    const PlanOrder order = order_for(model);
    const std::uint64_t loads_before = loads_;
    lock.unlock();
    if (!making) {
      making.lock();
      continue;
    }
    if (!planner) planner.emplace(settings_.worker_arguments);
    const WorkerLink::Answer answer = planner->ask(order, settings_.load_patience);
    cards.push_back(answer.layout.card);
    if (answer.failed) {
      cards.back().problem = without_path(*answer.failed, model).what();
      planner.reset();
    }
    lock.lock();
    if (!answer.failed && !is_loading_ && loads_ == loads_before) cards_[card_key_of(model)] = answer.layout.card;
  }
  return cards;
}

std::vector<Fit> Residents::fits(const store::NamedModel& model) {
  const std::lock_guard alone(fitting_);
  Lock lock(mutex_);
  PlanOrder order = order_for(model);
  order.wants_fits = true;
  lock.unlock();
  const WorkerLink::Answer answer = WorkerLink(settings_.worker_arguments).ask(order, settings_.load_patience);
  if (answer.failed) throw without_path(*answer.failed, model);
  return answer.layout.fits;
}

Survey Residents::survey() {
  const std::lock_guard alone(surveying_);
  Lock lock(mutex_);
  const SurveyOrder order{held_memory()};
  lock.unlock();
  const WorkerLink::Answer answer = WorkerLink(settings_.worker_arguments).ask(order, settings_.load_patience);
  if (!answer.failed) return answer.survey;
  throw Failure(Failure::Kind::broken, "the machine cannot be examined: " + store::without_paths(answer.failed->cause),
                "run `candor doctor` on it");
}

std::vector<Running> Residents::running() const {
  const Lock lock(mutex_);
  std::vector<Running> all;
  for (const Resident& resident : residents_) {
    const Layout& layout = resident.layout;
    if (resident.users == 0 && (resident.is_leaving || resident.keep_alive == 0s)) continue;
    all.push_back({resident.model, layout.card.context, layout.sequences, layout.devices, resident.worker->notices(),
                   resident.expiry()});
  }
  return all;
}

std::optional<std::string> Residents::gpu_failure() const {
  const Lock lock(mutex_);
  return gpu_failure_;
}

std::uint64_t Residents::loads() const {
  const Lock lock(mutex_);
  return loads_;
}

std::uint64_t Residents::processing() const {
  const Lock lock(mutex_);
  std::uint64_t count = 0;
  for (const Resident& resident : residents_) count += resident.worker->processing();
  return count;
}

}  // namespace candor::server
