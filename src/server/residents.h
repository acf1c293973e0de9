#pragma once

#include <list>

#include "base/function_ref.h"
#include "server/worker_link.h"

namespace candor::server {

struct ResidentSettings {
  std::vector<std::string> worker_arguments;
  std::chrono::duration<double> keep_alive = std::chrono::minutes(5);  // Negative is for ever.
  std::chrono::milliseconds load_patience = std::chrono::minutes(10);
  std::optional<std::size_t> max_models;
  std::optional<std::string> fixed_key;  // With -m: what `candor config` knows that model by.
  std::optional<std::string> chat_template;
};

// The loaded models. It loads one at a time, and unloads those that have expired or whose room is needed.
class Residents {
 public:
  struct Resident;

  explicit Residents(ResidentSettings settings);
  ~Residents();

  // The model's worker, which stays for as long as the pointer does. While it waits for others, it calls `check`,
  // which may throw.
  std::shared_ptr<WorkerLink> acquire(const store::NamedModel& model, const Demands& demands,
                                      FunctionRef<void()> check);
  void unload(const store::NamedModel& model);

  std::vector<Card> cards(const std::vector<store::NamedModel>& models);
  std::vector<Fit> fits(const store::NamedModel& model);
  Survey survey();
  std::vector<Running> running() const;
  // Until a model has loaded on a GPU again.
  std::optional<std::string> gpu_failure() const;
  std::uint64_t loads() const;
  std::uint64_t processing() const;

 private:
  using Lock = std::unique_lock<std::mutex>;
  class Turn;

  Resident* find(const std::string& key);
  std::uint32_t wish_of(const store::NamedModel& model) const;
  bool serves(const Resident& resident, const store::NamedModel& model, const Demands& demands) const;
  void wait(Lock& lock, FunctionRef<void()> check, FunctionRef<bool()> is_over);
  std::vector<HeldMemory> held_memory() const;
  PlanOrder order_for(const store::NamedModel& model) const;
  std::optional<Card> known_card(const store::NamedModel& model);
  Resident& load(const store::NamedModel& model, const Demands& demands, Lock& lock, FunctionRef<void()> check);
  void make_way(const Layout& layout, Resident* replaced, Lock& lock, FunctionRef<void()> check);
  void note_end(Resident& resident, const Failed& why);
  void reap();

  ResidentSettings settings_;
  std::mutex making_cards_, fitting_, surveying_;  // Each allows one worker, and is taken before mutex_.
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Resident> residents_;
  std::map<std::string, Card> cards_;  // What has been advertised, by key and parameters.
  std::string cards_stamp_;            // Of the stored settings that they follow.
  bool is_loading_ = false;
  bool is_closing_ = false;
  std::optional<std::string> gpu_failure_;
  std::uint64_t loads_ = 0;
  std::thread reaper_;
};

}  // namespace candor::server
