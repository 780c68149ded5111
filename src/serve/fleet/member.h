#pragma once

#include <condition_variable>
#include <thread>

#include "agent/live/outside.h"
#include "serve/fleet/store.h"

namespace ganglion::fleet {

// This process's part in a fleet. One thread keeps the connection, sends the outbox and reads the
// stream, and another may advise. The agent waits for neither. Thread-safe.
class Member {
 public:
  using Tell = std::function<void(agent::live::Outside::News)>;
  using Connect = std::function<Result<std::shared_ptr<Bus>>(const remote::FleetSettings&)>;

  // With no state folder it shares nothing. With an empty `advise` it answers no questions.
  static Result<std::unique_ptr<Member>> start(remote::FleetSettings settings,
                                               const std::string& state_dir, remote::Advise advise,
                                               Tell tell, Connect connect = connect_to_nats);
  ~Member();

  // What the fleet should hear of is in the outbox when this returns.
  Status witness(const agent::live::Event& event);
  agent::Suggestions suggestions() const;
  // To the members that advise. It must not outlive this.
  remote::Line line();
  JsonObject describe(std::vector<std::string>& problems);

 private:
  Member() = default;

  void keep_in_touch();
  Status stay(Bus& bus);
  // Each returns whether more is left.
  Result<bool> send(Bus& bus);
  Result<bool> read(Bus& bus, uint64_t place, uint64_t last);
  void announce(const std::string& agent, const Report& report);
  Status show_outbox();
  Status refresh();
  void set_health(const Status& status);
  void keep_advising();
  std::shared_ptr<Bus> current_bus() const;
  void rest(Seconds time);

  remote::FleetSettings settings_;
  remote::Advise advise_;
  Tell tell_;
  Connect connect_;
  std::unique_ptr<Store> store_;
  std::atomic<bool> is_stopping_{false};
  std::atomic<bool> has_unsent_{true};
  // For the first thread.
  Stopwatch refreshed_;
  Stopwatch announced_;
  double may_announce_ = 100;

  mutable std::mutex mutex_;  // Guards the rest.
  std::condition_variable stopping_;
  std::shared_ptr<Bus> bus_;
  std::optional<Status> health_;  // Empty until it has first tried.
  agent::Suggestions suggestions_;
  std::vector<std::thread> threads_;
};

}  // namespace ganglion::fleet
