#pragma once

#include <list>

#include "serve/remote/remote_model.h"

namespace ganglion::remote {

struct RoutingPolicy {
  Seconds deadline{2};  // For one question, wherever it goes.
  double sure_from = 0.7;
  bool prefers_remote = false;
};

// Sends each question to the local model or a remote one, by deadline, load and confidence.
class Routing final : public agent::live::Counsel {
 public:
  // `local` may be null. It and `remotes` must outlive this.
  Routing(Counsel* local, std::list<RemoteModel>& remotes, const RoutingPolicy& policy)
      : local_(local), remotes_(remotes), policy_(policy) {}

  State state() const override;
  Result<Answer> ask(const agent::Prompt& prompt) override;

 private:
  bool has_local() const { return local_ != nullptr && local_->state().phase == Phase::kReady; }
  // Tries each that can answer within `limit`, the quickest first.
  Result<Answer> ask_remotes(const agent::Prompt& prompt, Seconds limit, const char* reason);

  Counsel* local_;
  std::list<RemoteModel>& remotes_;
  RoutingPolicy policy_;
};

}  // namespace ganglion::remote
