#pragma once

#include <map>
#include <mutex>

#include "serve/service.h"

namespace ganglion::test {

// Answers with the raw prompt, in pieces, inside submit(). It is busy for the prompt "busy", and
// leaves "wait" running after its first piece.
class EchoService : public serve::Service {
 public:
  serve::Job submit(serve::Request request, serve::Priority /*priority*/,
                    serve::Clock::time_point /*deadline*/, serve::Callbacks callbacks) override {
    const std::string& text = request.prompt.text;
    const std::lock_guard lock(mutex_);
    ++runs_[text];
    if (text == "busy") {
      callbacks.on_reply({serve::Ending::kBusy, invalid("full"), {}, {}, Seconds(1.5)});
      return ++jobs_;
    }
    for (size_t start = 0; callbacks.on_piece && start < text.size(); start += 700) {
      callbacks.on_piece({text.substr(start, 700)});
    }
    if (text != "wait") {
      callbacks.on_reply({.answer = std::make_shared<serve::Answer>(serve::Answer{{text}})});
    }
    return ++jobs_;
  }

  void cancel(serve::Job /*job*/) override {
    const std::lock_guard lock(mutex_);
    ++cancelled_;
  }

  int runs(const std::string& prompt) {
    const std::lock_guard lock(mutex_);
    return runs_[prompt];
  }
  int cancelled() {
    const std::lock_guard lock(mutex_);
    return cancelled_;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, int> runs_;
  serve::Job jobs_ = 0;
  int cancelled_ = 0;
};

}  // namespace ganglion::test
