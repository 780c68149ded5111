#pragma once

#include <future>
#include <mutex>

#include "base/descriptor.h"
#include "serve/api/front_end.h"
#include "tiny_model.h"

namespace ganglion::serve {

// ChatML, with tools in Qwen's syntax.
extern const char* const kToolTemplate;

// A store whose models "tiny", "second" and "third" are random ones with a very long context, and
// the service on it.
struct Rig {
  Rig();
  void add_model(const std::string& name, const llm::Draft& draft) const;
  // Either may be called again, after changing the settings.
  Scheduler& start();
  void listen(std::vector<Route> more_routes = {});

  Reply ask(Request request, Priority priority = Priority::kNormal) const;
  // Throws unless it is answered.
  Answer answer(Request request) const;
  std::vector<std::string> loaded() const;

  test::TempDir home;
  models::Catalog catalog{models::Store(home.path()), ""};
  ServiceSettings settings;
  ServerSettings server;
  std::unique_ptr<Scheduler> scheduler;
  std::unique_ptr<HttpFrontEnd> http;
};

// A seeded request for exactly this many tokens.
Request sample(const std::string& prompt, double tokens, int64_t seed = 1);
// One that outlasts any test.
Request endless(const std::string& prompt);
Generate& work_of(Request& request);

// A request under way, which is cancelled when this goes.
class Pending {
 public:
  Pending(const Rig& rig, Request request, Priority priority = Priority::kNormal,
          Clock::time_point deadline = kNoDeadline);
  ~Pending() { cancel(); }

  void cancel() { service_.cancel(job_); }
  bool is_done() const;
  Reply reply() const;
  std::vector<Piece> pieces() const;
  std::string text() const;
  void await_text() const;

 private:
  Service& service_;
  std::promise<Reply> promise_;
  std::shared_future<Reply> reply_ = promise_.get_future().share();
  mutable std::mutex mutex_;
  std::vector<Piece> pieces_;
  Job job_;
};

// Throws if that takes minutes.
void await(const std::function<bool()>& condition);
// The value of a series, such as "ganglion_queue_depth".
double metric(const std::string& series);

struct Response {
  int status = 0;  // 0 if the server closed the connection first.
  std::string head;
  std::string body;
};

// Raw HTTP to the rig's server.
class Client {
 public:
  explicit Client(const Rig& rig);

  void send(std::string_view bytes) const;
  // `target` is a method and a path. Each of `headers` ends in "\r\n".
  void send_request(const std::string& target, const std::string& body,
                    const std::string& headers = "") const;
  Response receive();
  Response call(const std::string& target, const std::string& body = "",
                const std::string& headers = "");
  // Reads until `text` has arrived, and leaves it for receive(). False if the server closed first.
  bool await_text(std::string_view text);

 private:
  bool read_more();
  std::string take(size_t count);
  std::string take_through(std::string_view end);

  Descriptor socket_;
  std::string input_;
};

::testing::AssertionResult holds(const std::string& text, std::string_view part);

}  // namespace ganglion::serve
