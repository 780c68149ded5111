#include "models/hub/http.h"

#include <curl/curl.h>

#include <array>
#include <memory>

#include "base/environment.h"

namespace ganglion::models {
namespace {

constexpr size_t kMaxFetchBytes = 16'000'000;
constexpr size_t kMaxRefusalBytes = 200;

struct Transfer {
  CURL* handle;
  const BodySink& sink;
  uint64_t from_byte;
  uint64_t received = 0;
  Status sink_status;
  std::string refusal;

  long reply_code() const {
    long code = 0;
    curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &code);
    return code;
  }
};

size_t receive(char* bytes, size_t, size_t count, void* context) {
  auto& transfer = *static_cast<Transfer*>(context);
  const long code = transfer.reply_code();
  if (code >= 300) {
    transfer.refusal.assign(bytes, std::min(count, kMaxRefusalBytes));
    return 0;
  }
  transfer.sink_status =
      transfer.sink((code == 206 ? transfer.from_byte : 0) + transfer.received, {bytes, count});
  transfer.received += count;
  return transfer.sink_status.ok() ? count : 0;
}

int ask_if_cancelled(void* request, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  return static_cast<const HttpRequest*>(request)->is_cancelled() ? 1 : 0;
}

void set_trust(CURL* handle, bool secure) {
  const std::string bundle =
      first_variable({"CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"});
  const std::string folder = first_variable({"SSL_CERT_DIR"});
  for (const CURLoption option : {CURLOPT_CAINFO, CURLOPT_PROXY_CAINFO}) {
    if (!bundle.empty()) curl_easy_setopt(handle, option, bundle.c_str());
  }
  if (!folder.empty()) curl_easy_setopt(handle, CURLOPT_CAPATH, folder.c_str());
#if CURL_AT_LEAST_VERSION(7, 85, 0)
  curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, secure ? "https" : "http,https");
#else
  curl_easy_setopt(handle, CURLOPT_PROTOCOLS,
                   long{secure ? CURLPROTO_HTTPS : CURLPROTO_HTTP | CURLPROTO_HTTPS});
#endif
}

Status outcome(const Transfer& transfer, CURLcode result, const char* detail) {
  GANGLION_TRY(transfer.sink_status);
  if (result == CURLE_ABORTED_BY_CALLBACK) return invalid("it was cancelled");
  const long code = transfer.reply_code();
  if (code >= 400 || (code >= 300 && (result == CURLE_OK || result == CURLE_WRITE_ERROR))) {
    const Code kind = code == 404                  ? Code::kNotFound
                      : code >= 500 || code == 429 ? Code::kNetwork
                                                   : Code::kInvalid;
    const bool is_prose = !transfer.refusal.empty() && transfer.refusal.front() != '<';
    return failure(kind, "HTTP {}{}", code, is_prose ? " (" + transfer.refusal + ")" : "");
  }
  if (result == CURLE_OK) return {};
  return failure(Code::kNetwork, "{}", *detail != 0 ? detail : curl_easy_strerror(result));
}

struct CurlDeleter {
  void operator()(CURL* handle) const { curl_easy_cleanup(handle); }
  void operator()(curl_slist* list) const { curl_slist_free_all(list); }
};

}  // namespace

Status http_stream(const HttpRequest& request, const BodySink& sink) {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  const std::unique_ptr<CURL, CurlDeleter> owner(started == CURLE_OK ? curl_easy_init() : nullptr);
  CURL* handle = owner.get();
  if (handle == nullptr) return failure(Code::kSystem, "cannot start libcurl");
  if (request.bearer_token.find_first_of("\r\n") != std::string::npos)
    return invalid("the token holds a line break");
  // libcurl itself withholds this header from any other origin that a redirect leads to.
  std::unique_ptr<curl_slist, CurlDeleter> headers;
  const auto add_header = [&](const std::string& start, const std::string& value) {
    if (!value.empty())
      headers.reset(curl_slist_append(headers.release(), (start + value).c_str()));
  };
  add_header("Authorization: Bearer ", request.bearer_token);
  add_header("Accept: ", request.accept);
  add_header("Content-Type: ", request.json_body.empty() ? "" : "application/json");
  Transfer transfer{handle, sink, request.from_byte};
  std::array<char, CURL_ERROR_SIZE> detail{};
  curl_easy_setopt(handle, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(handle, CURLOPT_USERAGENT, "ganglion");
  curl_easy_setopt(handle, CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(handle, CURLOPT_MAXREDIRS, 8L);
  curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, 15L);
  curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, long{request.stall_seconds});
  curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, 1L << 19);
  curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, detail.data());
  curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, receive);
  curl_easy_setopt(handle, CURLOPT_WRITEDATA, &transfer);
  if (request.from_byte > 0)
    curl_easy_setopt(handle, CURLOPT_RANGE, fmt::format("{}-", request.from_byte).c_str());
  if (!request.json_body.empty())
    curl_easy_setopt(handle, CURLOPT_POSTFIELDS, request.json_body.c_str());
  if (request.is_cancelled) {
    curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, ask_if_cancelled);
    curl_easy_setopt(handle, CURLOPT_XFERINFODATA, &request);
  }
  if (request.direct) curl_easy_setopt(handle, CURLOPT_PROXY, "");
  set_trust(handle, request.url.starts_with("https:"));
  const CURLcode result = curl_easy_perform(handle);
  return outcome(transfer, result, detail.data());
}

Result<std::string> http_fetch(const HttpRequest& request) {
  std::string body;
  GANGLION_TRY(http_stream(request, [&](uint64_t, std::string_view bytes) -> Status {
    if (body.size() + bytes.size() > kMaxFetchBytes)
      return invalid("the reply is longer than {} bytes", kMaxFetchBytes);
    body += bytes;
    return {};
  }));
  return body;
}

}  // namespace ganglion::models
