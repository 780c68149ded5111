#include "agent/live/site.h"

#include <sys/stat.h>

#include "base/file.h"
#include "base/lines.h"
#include "base/text.h"

namespace ganglion::agent::live {
namespace {

constexpr size_t kMaxSiteFileBytes = 1 << 20;

bool is_regular(const std::string& path) {
  struct stat facts {};
  return stat(path.c_str(), &facts) == 0 && S_ISREG(facts.st_mode);
}

}  // namespace

Result<rules::Allowlist> parse_allowlist(std::string_view text) {
  rules::Allowlist allowlist;
  TypedLines lines(text);
  while (const std::optional<std::string> whole = lines.next()) {
    std::string_view line = trimmed(std::string_view(*whole).substr(0, whole->find('#')));
    const std::string_view word = line.substr(0, line.find_first_of(" \t"));
    if (word == "from" || word == "to") line = trimmed(line.substr(word.size()));
    const auto prefix = nic::Prefix::parse(printable(line.substr(0, 80)));
    GANGLION_TRY(prefix.status().within(fmt::format("line {}", lines.number())));
    (word == "to" ? allowlist.destinations : allowlist.sources).push_back(*prefix);
    if (allowlist.sources.size() + allowlist.destinations.size() > rules::kMaxAllowed) {
      return invalid("the allowlist holds at most {} prefixes", rules::kMaxAllowed);
    }
  }
  return allowlist;
}

Status Site::parse(Kind kind, const std::string& text, File& file) {
  if (kind == kConfig) {
    GANGLION_ASSIGN(Config config, Config::parse(text, file.path));
    const AgentSettings& settings = config.get<AgentSettings>();
    GANGLION_ASSIGN(file.allowlist, allowlist_from(settings.allow_from, settings.allow_to));
  } else if (kind == kAllowlist) {
    Result<rules::Allowlist> allowlist = parse_allowlist(text);
    GANGLION_TRY(allowlist.status().within(file.path));
    file.allowlist = *std::move(allowlist);
  } else {
    Result<std::vector<Note>> notes = parse_notes(text);
    GANGLION_TRY(notes.status().within(file.path));
    file.notes = *std::move(notes);
  }
  return {};
}

Status Site::take(Kind kind, const std::string& text, Loop* loop) {
  File fresh = files_.at(kind);
  GANGLION_TRY(parse(kind, text, fresh));
  if (kind == kNotes || kind == kGoals) {
    files_.at(kind) = std::move(fresh);
    // Decisions cite a note by its line, so the goals count on from the notes.
    std::vector<Note> all = files_[kNotes].notes;
    const size_t last_line = all.empty() ? 0 : all.back().line;
    for (const Note& goal : files_[kGoals].notes) all.emplace_back(goal).line += last_line;
    const std::lock_guard lock(mutex_);
    notes_ = std::make_shared<const std::vector<Note>>(std::move(all));
    return {};
  }
  rules::Allowlist all = united(united(from_flags_, fresh.allowlist),
                                files_[kind == kConfig ? kAllowlist : kConfig].allowlist);
  if (loop != nullptr) GANGLION_TRY(loop->set_allowlist(all).within(fresh.path));
  files_.at(kind) = std::move(fresh);
  const std::lock_guard lock(mutex_);
  allowlist_ = std::move(all);
  return {};
}

Result<std::unique_ptr<Site>> Site::load(const SiteFiles& files) {
  auto site = std::make_unique<Site>();
  site->allowlist_ = site->from_flags_ = files.from_flags;
  site->files_ = {File{files.config}, File{files.notes}, File{files.goals}, File{files.allowlist}};
  for (const Kind kind : {kConfig, kNotes, kGoals, kAllowlist}) {
    File& file = site->files_.at(kind);
    file.is_followed = is_regular(file.path);
    if (file.path.empty() || (kind == kConfig && !file.is_followed)) continue;
    GANGLION_ASSIGN(const std::string text, read_file(file.path, kMaxSiteFileBytes));
    file.seen = file.taken = '+' + text;
    GANGLION_TRY(site->take(kind, text, nullptr));
  }
  return site;
}

Status Site::reload(Loop& loop, Journal& journal, bool at_once) {
  const std::lock_guard turn(reloading_);
  Status first;
  for (const Kind kind : {kConfig, kNotes, kGoals, kAllowlist}) {
    File& file = files_.at(kind);
    if (!file.is_followed) continue;
    const Result<std::string> text = is_regular(file.path)
                                         ? read_file(file.path, kMaxSiteFileBytes)
                                         : invalid("{} is gone, or is no longer a file", file.path);
    const std::string now = text.ok() ? '+' + *text : '-' + text.status().message();
    const bool is_steady = std::exchange(file.seen, now) == now;
    if (!at_once && (!is_steady || now == file.taken)) continue;
    file.taken = now;
    const Status status = text.ok() ? take(kind, *text, &loop) : text.status();
    file.problem = status.message();
    Event event(status.ok() ? "reloaded" : "reload_failed");
    event.json.add("file", file.path).add_if_any("reason", file.problem);
    journal.tell(std::move(event),
                 status.ok() ? file.path : file.problem + "; what it held before stays in force");
    if (first.ok()) first = status;
  }
  const std::lock_guard lock(mutex_);
  problems_.clear();
  for (const File& file : files_) {
    if (!file.problem.empty()) problems_.push_back(file.problem);
  }
  return first;
}

Site::Notes Site::notes() const {
  const std::lock_guard lock(mutex_);
  return notes_;
}

rules::Allowlist Site::allowlist() const {
  const std::lock_guard lock(mutex_);
  return allowlist_;
}

std::vector<std::string> Site::problems() const {
  const std::lock_guard lock(mutex_);
  return problems_;
}

}  // namespace ganglion::agent::live
