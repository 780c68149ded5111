#include <set>

#include "base/text.h"
#include "llm/text/json_value.h"
#include "models/hub/checksum.h"
#include "rig.h"
#include "serve/http/request_parser.h"
#include "serve/operate/operations.h"
#include "serve/remote/links.h"

namespace ganglion::serve {
namespace {

using test::fails_with;
using test::must;

constexpr const char* kAdminToken = "an-administrators-token";
constexpr const char* kChatToken = "a-chat-clients-token";
constexpr const char* kShort = R"({"model": "tiny", "prompt": "a", "options": {"num_predict": 2}})";

std::string bearer(const std::string& token) { return "Authorization: Bearer " + token + "\r\n"; }

TEST(Http, ServesPipelinedChunkedAndOldRequests) {
  Rig rig;
  rig.listen();
  Client client(rig);
  client.send(
      "POST /api/embed HTTP/1.1\r\nTransfer-Encoding: "
      "chunked\r\n\r\n9\r\n{\"model\":\r\n7\r\n\"tiny\"}\r\n0\r\n\r\n"
      "GET /healthz?x=1 HTTP/1.1\r\n\r\nGET /api/chat HTTP/1.1\r\n\r\n");
  EXPECT_EQ(client.receive().body, R"({"model":"tiny","embeddings":[]})");
  EXPECT_EQ(client.receive().status, 200);
  EXPECT_TRUE(holds(client.receive().head, "Allow: POST"));
  client.send("POST /api/show HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n");
  EXPECT_EQ(client.receive().status, 100);
  client.send("{}");
  EXPECT_EQ(client.receive().status, 400);
  client.send(fmt::format("POST /api/generate HTTP/1.0\r\nContent-Length: {}\r\n\r\n{}",
                          strlen(kShort), kShort));
  EXPECT_TRUE(client.receive().body.starts_with(R"({"model")"));
}

TEST(Http, NamesWhatIsWrongWithARequest) {
  Rig rig;
  rig.server.max_body.bytes = 400'000;
  rig.listen();
  const auto refuses = [&](const std::string& body, int status, const char* cause) {
    const Response response = Client(rig).call("POST /api/generate", body);
    EXPECT_EQ(response.status, status) << cause;
    EXPECT_TRUE(holds(response.body, cause));
  };
  const std::string start = R"({"model": "tiny", "prompt": "a", )";
  refuses("", 400, "missing request body");
  refuses("[1]", 400, "must be a JSON object");
  refuses("{", 400, "not JSON");
  refuses(std::string(1000, '['), 400, "nested more than 64");
  refuses(std::string(400'001, ' '), 413, "server.max_body");
  refuses(start + R"("options": {"top_k": "a"}})", 400, "options.top_k must be a number");
  refuses(start + R"("options": {"temperature": 1e300}})", 400, "sampling option");
  refuses(start + R"("context": [99999]})", 400, "not in the vocabulary");
  refuses(start + R"("keep_alive": "soon"})", 400, "keep_alive must be");
  refuses(start + R"("template": "{{ if }}"})", 400, "template error");
  refuses(start + R"("format": {"not": {}}})", 400, "the keyword 'not'");
  refuses(start + R"("format": {"title": ")" + std::string(300'000, 'x') + "\"}}", 400,
          "longer than");
  refuses(R"({"model": "../models/tiny"})", 400, "invalid model name");
  refuses(R"({"model": ")" + rig.home.path() + R"(/models/tiny.gguf"})", 400, "invalid model name");
  refuses(R"({"model": "nobody"})", 404, "model 'nobody' not found");

  for (const auto& [bytes, status] : std::vector<std::pair<std::string, int>>{
           {"\x16\x03\x01 hello\r\n\r\n", 400},
           {"GET / HTTP/1.1\r\nX: " + std::string(20'000, 'x'), 431},
           {"POST /api/chat HTTP/1.1\r\nTransfer-Encoding: gzip\r\n\r\n", 400},
           {"POST /api/chat HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n61a81\r\n" +
                std::string(400'001, ' '),
            413}}) {
    Client client(rig);
    client.send(bytes);
    EXPECT_EQ(client.receive().status, status);
    EXPECT_EQ(client.receive().status, 0) << "and the connection ends";
  }
}

TEST(Http, OverloadGets503WithRetryAfterAndADeadline504) {
  Rig rig;
  rig.settings.parallel = 1;
  rig.settings.max_queue = 1;
  rig.listen();
  const Pending running(rig, endless("a"));
  running.await_text();
  EXPECT_EQ(Client(rig).call("POST /api/generate", kShort, "X-Ganglion-Timeout: 5ms\r\n").status,
            504);
  const Pending waiting(rig, endless("b"));
  const Response response = Client(rig).call("POST /v1/completions", kShort);
  EXPECT_EQ(response.status, 503);
  EXPECT_TRUE(holds(response.head, "Retry-After: "));
  EXPECT_EQ(Client(rig).call("GET /readyz").status, 200);
  rig.scheduler->abandon();
  EXPECT_EQ(Client(rig).call("GET /readyz").status, 503);
  EXPECT_EQ(Client(rig).call("GET /healthz").status, 200);
}

TEST(Http, SlowAndSurplusClientsAreLetGo) {
  Rig rig;
  rig.server.client_timeout = Seconds(0.2);
  rig.listen();
  Client head(rig);
  Client body(rig);
  Client silent(rig);
  Client line(rig);
  head.send("GET / HT");
  line.send("GET / HTTP/1.1\r\n");
  body.send("POST /api/chat HTTP/1.1\r\nContent-Length: 100\r\n\r\n{");
  EXPECT_EQ(head.receive().status, 408);
  EXPECT_EQ(line.receive().status, 408);
  EXPECT_EQ(body.receive().status, 408);
  EXPECT_EQ(silent.receive().status, 0);

  // It asks for far more than the sockets hold, and reads none.
  const double timeouts = metric("ganglion_http_timeouts_total");
  const Client deaf(rig);
  for (int i = 0; i < 1000; ++i) deaf.send("GET /openapi.json HTTP/1.1\r\n\r\n");
  await([&] { return metric("ganglion_http_timeouts_total") > timeouts; });

  rig.server.client_timeout = Seconds(600);
  rig.server.max_connections = 1;
  rig.listen();
  Client first(rig);
  first.send("POST /api/chat HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n");
  ASSERT_EQ(first.receive().status, 100);
  EXPECT_EQ(Client(rig).call("GET /").status, 503);
  first.send("{}");
  EXPECT_EQ(first.receive().status, 400);
  await([&] { return Client(rig).call("GET /").status == 200; });
  EXPECT_EQ(first.receive().status, 0) << "an idle connection gives way";
}

TEST(Http, ABlobIsKeptOnlyWholeAndWithinTheLimit) {
  Rig rig;
  rig.server.max_upload.bytes = 10;
  rig.listen();
  const std::string target =
      "POST /api/blobs/sha256:" + models::sha256(models::as_byte_span("abc"));
  EXPECT_EQ(Client(rig).call(target, "abcdefghijk").status, 413);
  EXPECT_EQ(Client(rig).call("POST /api/blobs/sha256:..%2F..%2Fx", "abc").status, 400);
  EXPECT_TRUE(holds(Client(rig).call(target, "abd").body, "digest mismatch"));
  EXPECT_EQ(Client(rig).call(target, "abc").status, 201);
  EXPECT_EQ(Client(rig).call(target, "abc").status, 200);
}

TEST(Access, OnlyAnAdministratorsTokenReachesARuleEvenOnLoopback) {
  Rig rig;
  rig.server.tokens = {{kAdminToken, "", {"admin"}},
                       {"", rig.home.write("token", kChatToken + std::string("\n"))}};
  rig.server.anonymous.emplace_back("admin");  // The file would refuse this.
  rig.listen({{"DELETE", "/rules/{id}", kAdmin, Route::Body::kNone, [](const Call& call) {
                 call.exchange->respond(200, kPlainText, call.argument);
                 return Status();
               }}});
  EXPECT_EQ(Client(rig).call("DELETE /rules/7").status, 401);
  EXPECT_EQ(Client(rig).call("DELETE /rules/7", "", bearer("a-guess-at-the-token")).status, 401);
  EXPECT_EQ(Client(rig).call("DELETE /rules/7", "", bearer(kChatToken)).status, 403);
  EXPECT_EQ(Client(rig).call("DELETE /rules/7", "", bearer(kAdminToken)).body, "7");
  const std::string urgent = "X-Ganglion-Priority: decision\r\n";
  EXPECT_EQ(Client(rig).call("POST /api/generate", kShort, urgent).status, 403);
  EXPECT_EQ(Client(rig).call("POST /api/generate", kShort, urgent + bearer(kAdminToken)).status,
            200);
  EXPECT_TRUE(fails_with(Config::parse("server:\n  anonymous: [admin]", "f").status(), "f:2:"));
}

TEST(Access, EachPermissionOpensOnlyItsOwnRoutes) {
  Rig rig;
  rig.server.anonymous.clear();
  rig.server.tokens = {{kChatToken, "", {"inference"}}, {kAdminToken, "", {"read"}}};
  rig.listen();
  for (const Route& route : rig.http->routes()) {
    if (route.method == "HEAD") continue;
    const auto status = [&](const std::string& headers) {
      return Client(rig).call(route.method + " " + route.path, "", headers).status;
    };
    EXPECT_EQ(status("") == 401, route.needs != 0) << route.path;
    EXPECT_EQ(status(bearer(kChatToken)) == 403, route.needs == kRead || route.needs == kModels)
        << route.path;
    EXPECT_EQ(status(bearer(kAdminToken)) == 403,
              route.needs == kInference || route.needs == kModels)
        << route.path;
  }
}

TEST(Access, AnAddressBeyondLoopbackNeedsATokenOrTheOptOut) {
  ServerSettings settings;
  EXPECT_TRUE(must(ListenAddress::parse(settings.listen)).is_loopback);
  for (const char* address : {":1", "[::]:1", "192.0.2.1:1"}) {
    settings.listen = address;
    EXPECT_TRUE(fails_with(Access::from(settings).status(), "needs a token"));
  }
  settings.tokens = {{"short"}};
  EXPECT_TRUE(fails_with(Access::from(settings).status(), "16 to 1024"));
  settings.tokens = {{kChatToken}};
  EXPECT_EQ(must(Access::from(settings)).identify({.peer = "127.0.0.1"}).permissions, 0);
  settings.allows_anonymous_network = true;
  EXPECT_EQ(must(Access::from(settings)).identify({}).permissions, kInference | kRead | kModels);
}

TEST(Access, ForeignPagesAreKeptOut) {
  Rig rig;
  rig.server.origins = {"https://*.example.org"};
  rig.server.hosts = {"models.example.org"};
  rig.listen();
  const auto status = [&](const std::string& header) {
    return Client(rig).call("GET /api/tags", "", header + "\r\n").status;
  };
  for (const char* header : {"Host: localhost:1", "Host: [::1]:1", "Host: Models.Example.org",
                             "Origin: http://localhost:3000", "Origin: app://notes",
                             "Origin: https://chat.example.org"}) {
    EXPECT_EQ(status(header), 200) << header;
  }
  for (const char* header :
       {"Host: example.com", "Host: localhost.example.com", "Host: other", "Origin: null",
        "Origin: http://localhost.example.com", "Origin: http://localhost:1@example.com"}) {
    EXPECT_EQ(status(header), 403) << header;
  }
  EXPECT_TRUE(holds(Client(rig).call("OPTIONS /api/chat", "", "Origin: app://notes\r\n").head,
                    "Access-Control-Allow-Origin: app://notes"));
}

TEST(OpenApi, DescribesExactlyTheRoutesAndTheirPermissions) {
  const Operated nothing;
  Chores chores(1);
  Rig rig;
  std::vector<Route> routes = agent_routes(nothing, chores, chores);
  routes.push_back(must(remote::Links::open({}, {}))->route());
  rig.listen(routes);
  std::set<std::string> served;
  for (const Route& route : rig.http->routes()) {
    std::vector<std::string> names;
    for (size_t bit = 0; bit < kPermissionNames.size(); ++bit) {
      if ((route.needs >> bit & 1) != 0) names.emplace_back(kPermissionNames[bit]);
    }
    served.insert(ascii_lowercase(route.method) + route.path + joined(names, ","));
  }
  std::set<std::string> described;
  const Fields paths =
      must(Fields::parse(Client(rig).call("GET /openapi.json").body)).object("paths");
  for (const std::string& path : paths.keys()) {
    for (const std::string& method : paths.object(path).keys())
      described.insert(method + path +
                       joined(paths.object(path).object(method).texts("x-permissions"), ","));
  }
  EXPECT_EQ(described, served);
}

TEST(RequestParser, ReadsTheSameInAnyPiecesAndSurvivesDamage) {
  const std::string sound =
      "POST /a?b HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: "
      "chunked\r\n\r\n3\r\nabc\r\n2;x=y\r\nde\r\n0\r\nT: 1\r\n\r\n";
  Random random(1);
  for (int round = 0; round < 1000; ++round) {
    const std::string bytes = round % 2 == 0 ? sound : llm::corrupted(sound, sound.size(), random);
    RequestParser parser;
    std::string input;
    std::string body;
    bool is_refused = false;
    for (size_t at = 0, count = 0; at < 2 * bytes.size() && !is_refused; at += count) {
      input += bytes.substr(std::min(at, bytes.size()), count = random.between(1, 9));
      const auto piece = parser.take(input);
      is_refused = !piece.ok();
      if (piece.ok()) body += *piece;
    }
    EXPECT_LT(body.size(), bytes.size());
    EXPECT_TRUE(bytes != sound ||
                (parser.is_done() && body == "abcde" && parser.head().path == "/a"));
  }
}

}  // namespace
}  // namespace ganglion::serve
