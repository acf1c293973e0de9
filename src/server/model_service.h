#pragma once

#include <atomic>

#include "server/residents.h"

namespace candor::server {

class ModelService final : public Service {
 public:
  // `max_requests` may be under way or waiting at once.
  ModelService(ResidentSettings settings, std::optional<store::NamedModel> fixed_model, std::size_t max_requests);

  // Throws what keeps the fixed model from loading. Until it has returned, the service is unavailable.
  void load_fixed_model();
  // Loads the fixed model again after its GPU has failed, since a balancer sends no request to a server that is sick.
  void recover();
  void drain() { is_draining_ = true; }

  bool has_fixed_model() const override { return fixed_model_.has_value(); }
  std::vector<store::NamedModel> models() override;
  store::NamedModel find(const std::string& name) override;
  std::vector<Card> cards(const std::vector<store::NamedModel>& models) override { return residents_.cards(models); }
  std::vector<Running> running() override { return residents_.running(); }
  std::vector<Fit> fits(const store::NamedModel& model) override { return residents_.fits(model); }
  Survey survey() override { return residents_.survey(); }
  std::shared_ptr<Ticket> start(const store::NamedModel& model, const Demands& demands, Request request) override;
  void unload(const store::NamedModel& model) override;
  void check_health() override;
  Counters counters() override;

 private:
  class WorkerTicket;

  void expect_ready() const;

  std::optional<store::NamedModel> fixed_model_;
  std::size_t max_requests_;
  std::atomic<bool> is_ready_ = !fixed_model_, is_draining_ = false;
  std::atomic<std::uint64_t> generated_tokens_ = 0;
  std::mutex mutex_;
  Counters counters_;
  std::size_t requests_ = 0;
  Residents residents_;
};

}  // namespace candor::server
