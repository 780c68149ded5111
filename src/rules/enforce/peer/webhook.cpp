// Posts each change as one JSON object. The receiver does the enforcing.

#include <curl/curl.h>

#include "base/json_text.h"
#include "base/timestamp.h"
#include "rules/enforce/peer/peer.h"
#include "rules/tcpdump_filter.h"

namespace ganglion::rules {
namespace {

std::string json_of(const Booking& entry) {
  const Rule& rule = entry.rule;
  const auto left = std::chrono::nanoseconds(std::max<int64_t>(entry.ends_ns - boot_time_ns(), 0));
  JsonObject json;
  json.add("id", entry.id)
      .add("action", name(rule.action))
      .add("filter", tcpdump_filter(rule.match))
      .add("direction", rule.direction == Direction::kIn ? "in" : "out")
      .add("outer", rule.match.is_outer())
      .add_if_any("pps", rule.packets_per_second)
      .add_if_any("bps", rule.bits_per_second)
      .add_if_any("dev", rule.next_interface)
      .add("expires_at", rfc3339(std::chrono::system_clock::now() + left, 3));
  if (rule.dscp) json.add("dscp", int{*rule.dscp});
  if (rule.next_hop) json.add("via", rule.next_hop->to_string());
  return json.str();
}

std::string json_of(const std::vector<nic::Prefix>& prefixes) {
  std::vector<std::string> texts;
  texts.reserve(prefixes.size());
  for (const nic::Prefix& prefix : prefixes) texts.push_back(prefix.to_string());
  return json_strings(texts);
}

// The URL may hold a secret, so no message quotes it. Redirects are not followed.
Status post_json(const std::string& url, const std::string& body, Seconds limit) {
  const std::unique_ptr<CURL, void (*)(CURL*)> owner(curl_easy_init(), curl_easy_cleanup);
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(
      curl_slist_append(nullptr, "Content-Type: application/json"), curl_slist_free_all);
  if (!owner || !headers) return failure(Code::kSystem, "cannot start libcurl");
  CURL* handle = owner.get();
  const curl_write_callback ignore = [](char*, size_t, size_t count, void*) { return count; };
  curl_easy_setopt(handle, CURLOPT_URL, url.c_str());
  curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(handle, CURLOPT_POSTFIELDS, body.c_str());
  curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, ignore);
  curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS, static_cast<long>(limit.count() * 1000));
  const CURLcode result = curl_easy_perform(handle);
  long code = 0;
  long sent = 0;
  curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &code);
  curl_easy_getinfo(handle, CURLINFO_REQUEST_SIZE, &sent);
  if (result != CURLE_OK) {
    return failure(sent > 0 ? Code::kNetwork : Code::kSystem, "the webhook failed: {}",
                   curl_easy_strerror(result));
  }
  return code / 100 == 2 ? Status() : failure(Code::kSystem, "the webhook answered {}", code);
}

class Webhook final : public Outlet {
 public:
  Webhook(std::string interface, const Settings& settings)
      : interface_(std::move(interface)), url_(settings.webhook), limit_(settings.peer_timeout) {}

  Result<std::string> target() override {
    if (url_.empty()) return invalid("rules.webhook is not set");
    return url_;
  }

  std::string cannot_express(const Rule& /*rule*/) override { return ""; }

  Status move(const Book& from, const Book& to) override {
    std::vector<std::string> placed;
    std::vector<std::string> removed;
    for (const Booking& entry : to.entries) {
      const Booking* old = from.find(entry.id);
      if (old == nullptr || old->ends_ns != entry.ends_ns) placed.push_back(json_of(entry));
    }
    for (const Booking& entry : from.entries) {
      if (to.find(entry.id) == nullptr) removed.push_back(json_of(entry));
    }
    const bool allowlist_matters = !to.entries.empty() && from.allowlist != to.allowlist;
    if (placed.empty() && removed.empty() && !allowlist_matters) return {};
    return post_json(to.target,
                     JsonObject()
                         .add("version", 1)
                         .add("interface", interface_)
                         .raw("placed", json_list(placed))
                         .raw("removed", json_list(removed))
                         .raw("allow_from", json_of(to.allowlist.sources))
                         .raw("allow_to", json_of(to.allowlist.destinations))
                         .str(),
                     limit_);
  }

  Status inspect(const Book& /*book*/, std::vector<HeldRule>& rules) override {
    mark_uncounted(rules);
    return {};
  }

 private:
  std::string interface_;
  std::string url_;
  Seconds limit_;
};

}  // namespace

MadeBackEnd webhook_back_end(const nic::Interface& interface, const Settings& settings) {
  return with_ledger("webhook", interface, std::make_unique<Webhook>(interface.name, settings));
}

}  // namespace ganglion::rules
