#include <algorithm>
#include <deque>
#include <future>

#include "base/json_text.h"
#include "base/log.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "cli/bench/ollama_peer.h"
#include "cli/command.h"
#include "cli/engine_options.h"
#include "cli/model_argument.h"
#include "llm/thread_pool.h"
#include "models/hub/http.h"
#include "models/json.h"
#include "serve/api/front_end.h"

namespace ganglion::cli::bench_serve_command {
namespace {

using models::Json;

constexpr size_t kLatencySamples = 21;
constexpr size_t kCachedSamples = 1001;
constexpr size_t kContext = 512;

struct Arguments {
  std::string model;
  std::string ollama;
  int64_t clients = 8;
  int64_t tokens = 64;
  int64_t rounds = 3;
  int64_t threads = 0;
  bool json = false;
};

struct Contender {
  std::string name;
  std::string url;
  std::string model;
  std::vector<double> rates;      // Tokens a second, one a round.
  std::vector<double> overheads;  // Seconds.
};

struct Timed {
  size_t tokens;
  double seconds;
  double inference_seconds;  // By the server's own account.
};

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

// No two begin alike, and each invites a long continuation.
std::string prompt_for(size_t number) {
  constexpr std::array kSubjects{
      "a router chooses a path",         "a firewall tracks connections", "DNS caching works",
      "TCP recovers from loss",          "a switch learns addresses",     "TLS sets up a session",
      "a load balancer spreads requests"};
  return fmt::format("{}: A long and detailed essay for new engineers on how {}.\n\nFirst of all,",
                     std::string{static_cast<char>('A' + number % 26)} + std::to_string(number),
                     kSubjects[number % kSubjects.size()]);
}

// On a new connection, and timed as the client sees it.
Result<Timed> generate(const Contender& server, size_t prompt, size_t tokens, size_t threads) {
  const JsonObject options = JsonObject()
                                 .add("num_predict", tokens)
                                 .add("num_thread", threads)
                                 .add("num_ctx", kContext)
                                 .add("temperature", 0);
  const std::string body = JsonObject()
                               .add("model", server.model)
                               .add("prompt", prompt_for(prompt))
                               .add("raw", true)
                               .add("stream", false)
                               .add("keep_alive", -1)
                               .add("options", options)
                               .str();
  const Stopwatch watch;
  const auto text = models::http_fetch({.url = server.url + "/api/generate",
                                        .json_body = body,
                                        .direct = true,
                                        .stall_seconds = 3600});
  const double seconds = watch.seconds();
  GANGLION_TRY(text.status().within(server.name));
  GANGLION_ASSIGN(const Json reply, Json::parse(*text));
  const double inference = reply["prompt_eval_duration"].number().value_or(0) +
                           reply["eval_duration"].number().value_or(0);
  return Timed{reply["eval_count"].count().value_or(0), seconds, inference / 1e9};
}

Result<double> throughput(const Contender& server, size_t first_prompt,
                          const Arguments& arguments) {
  const Stopwatch watch;
  std::vector<std::future<Result<Timed>>> clients(arguments.clients);
  for (auto& client : clients)
    client = std::async(std::launch::async, generate, server, first_prompt++, arguments.tokens,
                        arguments.threads);
  size_t tokens = 0;
  for (auto& client : clients) {
    GANGLION_ASSIGN(const Timed timed, client.get());
    tokens += timed.tokens;
  }
  return static_cast<double>(tokens) / watch.seconds();
}

Status measure(std::vector<Contender>& servers, const Arguments& arguments) {
  size_t prompt = 0;
  for (size_t sample = 0; sample <= kLatencySamples; ++sample, ++prompt) {
    for (Contender& server : servers) {
      // Ollama's overhead does not depend on its slots, so its others are only warmed.
      if (sample > 0 && &server > &servers.front() + 1) break;
      GANGLION_ASSIGN(const Timed timed, generate(server, prompt, 1, arguments.threads));
      if (sample > 0) server.overheads.push_back(timed.seconds - timed.inference_seconds);
    }
  }
  for (int64_t round = 0; round < arguments.rounds; ++round, prompt += arguments.clients) {
    for (size_t turn = 0; turn < servers.size(); ++turn) {
      Contender& server = servers[(turn + round) % servers.size()];
      GANGLION_ASSIGN(server.rates.emplace_back(), throughput(server, prompt, arguments));
    }
  }
  return {};
}

// Runs `work` against a private server on loopback.
Status with_server(const std::string& path, size_t cache_bytes, size_t threads,
                   const std::function<Status(const Contender&)>& work) {
  GANGLION_ASSIGN(const auto catalog, open_catalog());
  serve::ServiceSettings service;
  service.preload = {path};
  service.threads = static_cast<int64_t>(threads);
  service.answer_cache.bytes = cache_bytes;
  serve::ServerSettings server;
  server.listen = "127.0.0.1:0";
  GANGLION_ASSIGN(const auto scheduler, serve::Scheduler::start(service, *catalog));
  GANGLION_ASSIGN(const auto http, serve::HttpFrontEnd::start(server, "", *scheduler, *catalog));
  return work({"ganglion", http->url(), scheduler->loaded().front().card->name});
}

void print_results(const std::vector<Contender>& servers, double cached_seconds,
                   const Arguments& arguments) {
  std::vector<std::string> items;
  std::string table =
      fmt::format("{:<28}{:<26}{:<10}{}\n", "", "tokens/s (min-max)", "ours is", "overhead");
  for (const Contender& server : servers) {
    const auto [least, most] = std::minmax_element(server.rates.begin(), server.rates.end());
    const double rate = median(server.rates);
    const double ratio = median(servers.front().rates) / rate;
    JsonObject item;
    item.add("name", server.name)
        .add("tokens_per_second",
             JsonObject().add("median", rate).add("min", *least).add("max", *most))
        .add("ratio", ratio);
    table += fmt::format("{:<28}{:<26}{:<10}", printable(server.name),
                         fmt::format("{:.1f} ({:.1f}-{:.1f})", rate, *least, *most),
                         fmt::format("{:.2f}x", ratio));
    if (!server.overheads.empty()) {
      item.add("overhead_ms", median(server.overheads) * 1e3);
      table += fmt::format("{:.2f} ms", median(server.overheads) * 1e3);
    }
    table += '\n';
    items.push_back(item.str());
  }
  if (arguments.json) {
    fmt::print("{}\n", JsonObject()
                           .add("threads", arguments.threads)
                           .add("clients", arguments.clients)
                           .add("rounds", arguments.rounds)
                           .raw("servers", json_list(items))
                           .add("cached_ms", cached_seconds * 1e3)
                           .str());
    return;
  }
  fmt::print(
      "{} clients, {} tokens each, {} threads; medians of {} rounds\n\n{}\na cached answer takes "
      "{:.2f} ms\n",
      arguments.clients, arguments.tokens, arguments.threads, arguments.rounds, table,
      cached_seconds * 1e3);
}

Status measure_beside_ollama(std::vector<Contender>& servers, const std::string& path,
                             const Arguments& arguments) {
  std::deque<OllamaPeer> peers;
  for (int64_t slots = 1; !arguments.ollama.empty() && slots < 2 * arguments.clients; slots *= 2) {
    OllamaPeer& peer = peers.emplace_back();
    GANGLION_TRY(peer.start(arguments.ollama, path, slots));
    servers.push_back({fmt::format("ollama {}, parallel {}", peer.version(), slots),
                       "http://" + peer.address(), "bench"});
  }
  return measure(servers, arguments);
}

Status run(Arguments arguments) {
  GANGLION_ASSIGN(const std::string path, resolve_model(arguments.model));
  arguments.threads = static_cast<int64_t>(llm::ThreadPool(arguments.threads).size());
  LogSettings logging;
  logging.level = "warning";
  GANGLION_TRY(start_logging(logging));
  std::vector<Contender> servers;
  GANGLION_TRY(with_server(path, 0, arguments.threads, [&](const Contender& ours) {
    servers.push_back(ours);
    return measure_beside_ollama(servers, path, arguments);
  }));
  std::vector<double> cached;
  GANGLION_TRY(with_server(path, 1 << 20, arguments.threads, [&](const Contender& ours) -> Status {
    for (size_t sample = 0; sample <= kCachedSamples; ++sample) {
      GANGLION_ASSIGN(const Timed timed, generate(ours, 0, arguments.tokens, arguments.threads));
      if (sample > 0) cached.push_back(timed.seconds);
    }
    return {};
  }));
  print_results(servers, median(cached), arguments);
  return {};
}

const Registration kBenchServe([] {
  const auto arguments = std::make_shared<Arguments>();
  return Command{
      "bench serve",
      "Measure the server under concurrent clients, alone or interleaved with Ollama",
      {{"MODEL", "A store name or a GGUF file (default: the default model)", &arguments->model},
       {"--ollama",
        "The ollama program to compare with, at each OLLAMA_NUM_PARALLEL up to --clients",
        &arguments->ollama},
       {"--clients", "Requests at once", &arguments->clients, false, 1, 64},
       {"--decode", "Tokens for each to generate", &arguments->tokens, false, 1, 400},
       {"--rounds", "Timed rounds", &arguments->rounds, false, 1, 1000},
       threads_option(arguments->threads),
       {"--json", "Print JSON", &arguments->json}},
      [arguments] { return run(*arguments); }};
});

}  // namespace
}  // namespace ganglion::cli::bench_serve_command
