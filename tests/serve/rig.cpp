#include "rig.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <thread>

#include "base/log.h"
#include "base/metrics.h"

namespace ganglion::serve {

using namespace std::chrono_literals;
using test::must;

const char* const kToolTemplate =
    "{% if tools %}<|im_start|>system\n{% for tool in tools %}{{ tool | tojson }}{% endfor %}"
    "<|im_end|>\n{% endif %}{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}"
    "{% for call in m.tool_calls %}<tool_call>{{ call.function | tojson }}</tool_call>{% endfor %}"
    "<|im_end|>\n{% endfor %}<|im_start|>assistant\n\n";

Rig::Rig() {
  LogSettings logging;
  logging.level = "error";
  static const Status started = start_logging(logging);
  llm::Draft draft = llm::tiny_model();
  draft.metadata.set("llama.context_length", uint32_t{1} << 20);
  draft.metadata.set("tokenizer.chat_template", std::string(kToolTemplate));
  for (const char* name : {"tiny", "second", "third"}) add_model(name, draft);
  settings.threads = 1;
  settings.context = 1 << 18;
  server.listen = "127.0.0.1:0";
}

void Rig::add_model(const std::string& name, const llm::Draft& draft) const {
  must(models::Store(home.path()).install({.model = name}, [&](const llm::ByteSink& sink) {
    return sink(llm::bytes_of(draft.bytes()));
  }));
}

Scheduler& Rig::start() {
  http.reset();
  scheduler = must(Scheduler::start(settings, catalog));
  return *scheduler;
}

void Rig::listen(std::vector<Route> more_routes) {
  http = must(HttpFrontEnd::start(server, "", start(), catalog, std::move(more_routes)));
}

Reply Rig::ask(Request request, Priority priority) const {
  return Pending(*this, std::move(request), priority).reply();
}

Answer Rig::answer(Request request) const {
  const Reply reply = ask(std::move(request));
  must(reply.status);
  return *reply.answer;
}

std::vector<std::string> Rig::loaded() const {
  std::vector<std::string> names;
  for (const LoadedModel& model : scheduler->loaded()) names.push_back(model.card->name);
  return names;
}

Request sample(const std::string& prompt, double tokens, int64_t seed) {
  return {"tiny",
          {prompt},
          Generate{{.temperature = 1,
                    .max_tokens = tokens,
                    .seed = seed,
                    .biases = {{llm::kTinyEos, -1000}}}}};
}

Request endless(const std::string& prompt) { return sample(prompt, -1); }

Generate& work_of(Request& request) { return std::get<Generate>(request.work); }

Pending::Pending(const Rig& rig, Request request, Priority priority, Clock::time_point deadline)
    : service_(*rig.scheduler),
      job_(service_.submit(std::move(request), priority, deadline,
                           {[this](const Piece& piece) {
                              const std::lock_guard lock(mutex_);
                              pieces_.push_back(piece);
                            },
                            [this](const Reply& reply) { promise_.set_value(reply); }})) {}

bool Pending::is_done() const { return reply_.wait_for(0s) == std::future_status::ready; }

Reply Pending::reply() const {
  await([&] { return is_done(); });
  return reply_.get();
}

std::vector<Piece> Pending::pieces() const {
  const std::lock_guard lock(mutex_);
  return pieces_;
}

std::string Pending::text() const {
  std::string whole;
  for (const Piece& piece : pieces()) whole += piece.text;
  return whole;
}

void Pending::await_text() const {
  await([&] { return !pieces().empty(); });
}

void await(const std::function<bool()>& condition) {
  for (int tries = 0; !condition(); ++tries) {
    if (tries == 100'000) throw std::runtime_error("it never happened");
    std::this_thread::sleep_for(1ms);
  }
}

double metric(const std::string& series) {
  const std::string text = metrics_text();
  const size_t at = text.find('\n' + series + ' ');
  if (at == std::string::npos) throw std::runtime_error("there is no metric " + series);
  return std::stod(text.substr(at + series.size() + 2));
}

Client::Client(const Rig& rig) : socket_(socket(AF_INET, SOCK_STREAM, 0)) {
  const std::string& url = rig.http->url();
  const sockaddr_in address{
      AF_INET, htons(std::stoi(url.substr(url.rfind(':') + 1))), {htonl(INADDR_LOOPBACK)}};
  if (connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    must(errno_failure("cannot connect"));
}

void Client::send(std::string_view bytes) const {
  ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

void Client::send_request(const std::string& target, const std::string& body,
                          const std::string& headers) const {
  send(fmt::format("{} HTTP/1.1\r\n{}Content-Length: {}\r\n\r\n{}", target, headers, body.size(),
                   body));
}

bool Client::read_more() {
  std::array<char, 4096> block{};
  const ssize_t count = read(socket_.get(), block.data(), block.size());
  if (count > 0) input_.append(block.data(), count);
  return count > 0;
}

bool Client::await_text(std::string_view text) {
  while (input_.find(text) == std::string::npos) {
    if (!read_more()) return false;
  }
  return true;
}

std::string Client::take(size_t count) {
  while (input_.size() < count && read_more()) {
  }
  std::string taken = input_.substr(0, count);
  input_.erase(0, count);
  return taken;
}

std::string Client::take_through(std::string_view end) {
  return await_text(end) ? take(input_.find(end) + end.size()) : "";
}

Response Client::receive() {
  Response response{.head = take_through("\r\n\r\n")};
  if (response.head.empty()) return response;
  response.status = std::stoi(response.head.substr(9));
  if (const size_t at = response.head.find("Content-Length: "); at != std::string::npos) {
    response.body = take(std::stoul(response.head.substr(at + 16)));
  } else if (response.head.find("chunked") != std::string::npos) {
    for (size_t size = 1; size > 0; take(2))
      response.body += take(size = std::stoul(take_through("\r\n"), nullptr, 16));
  } else if (response.status == 200) {
    response.body = take(SIZE_MAX);
  }
  return response;
}

Response Client::call(const std::string& target, const std::string& body,
                      const std::string& headers) {
  send_request(target, body, headers);
  return receive();
}

::testing::AssertionResult holds(const std::string& text, std::string_view part) {
  if (text.find(part) != std::string::npos) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "'" << part << "' is not in: " << text.substr(0, 600);
}

}  // namespace ganglion::serve
