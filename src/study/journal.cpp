#include "study/journal.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>

#include "base/atomic_file.h"
#include "base/file.h"
#include "base/json_text.h"
#include "models/json.h"
#include "models/store.h"

namespace ganglion::study {
namespace {

Status read_record(std::string_view line, Records& records) {
  GANGLION_ASSIGN(const models::Json record, models::Json::parse(line));
  if (const std::string condition = record["condition"].text(); !condition.empty()) {
    records.conditions[condition] = record["value"].text();
    return {};
  }
  const auto repetition = record["repetition"].count();
  const auto sitting = record["sitting"].count();
  Trial trial{.model = record["model"].text(),
              .target = record["target"].text(),
              .round = {record["traffic"].is_true(), repetition.value_or(0)},
              .sitting = sitting.value_or(0),
              .is_fresh = record["fresh"].is_true(),
              .answer = record["answer"].text()};
  if (!repetition || !sitting || trial.model.empty() || trial.target.empty())
    return invalid("it is neither a condition nor a trial");
  for (const auto& [name, value] : record["figures"].members()) {
    if (const auto number = value.number()) trial.figures[name] = *number;
  }
  records.add(std::move(trial));
  return {};
}

}  // namespace

Result<Records> Records::parse(std::string_view lines) {
  Records records;
  for (size_t number = 1; !lines.empty(); ++number) {
    const std::string_view line = lines.substr(0, lines.find('\n'));
    GANGLION_TRY(read_record(line, records).within(fmt::format("line {}", number)));
    lines.remove_prefix(std::min(line.size() + 1, lines.size()));
  }
  return records;
}

void Records::add(Trial trial) {
  sittings = std::max(sittings, trial.sitting);
  Trial& place = trials[{trial.model, trial.target, trial.round}];
  place = std::move(trial);
}

const Trial* Records::find(const std::string& model, const std::string& target, Round round) const {
  const auto found = trials.find({model, target, round});
  return found == trials.end() ? nullptr : &found->second;
}

Result<Journal> Journal::open(const std::string& folder) {
  GANGLION_TRY(models::make_folder(folder));
  Journal journal;
  const std::string& path = journal.path_ = folder + "/journal.jsonl";
  journal.file_ = Descriptor(::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (!journal.file_.valid()) return errno_failure("cannot open " + path);
  if (flock(journal.file_.get(), LOCK_EX | LOCK_NB) != 0)
    return invalid("another experiment is running in {}", folder);
  GANGLION_ASSIGN(std::string lines, read_file(path, kMaxBytes));
  lines.resize(lines.rfind('\n') + 1);
  auto records = Records::parse(lines);
  GANGLION_TRY(records.status().within(path));
  if (ftruncate(journal.file_.get(), std::ssize(lines)) != 0)
    return errno_failure("cannot write " + path);
  journal.records_ = *std::move(records);
  journal.sitting_ = journal.records_.sittings + 1;
  return journal;
}

Status Journal::append(std::string line) {
  line += '\n';
  if (lseek(file_.get(), 0, SEEK_END) + line.size() > kMaxBytes)
    return invalid("{} is full, at {} bytes", path_, kMaxBytes);
  GANGLION_TRY(
      write_all(file_, {reinterpret_cast<const uint8_t*>(line.data()), line.size()}, path_));
  return fdatasync(file_.get()) == 0 ? Status() : errno_failure("cannot write " + path_);
}

Status Journal::hold(const std::string& condition, const std::string& value) {
  const auto [held, is_new] = records_.conditions.emplace(condition, value);
  if (held->second == value && !is_new) return {};
  // Conditions bind only once something was measured under them.
  if (is_new || records_.trials.empty()) {
    held->second = value;
    return append(JsonObject().add("condition", condition).add("value", value).str());
  }
  return failure(Code::kMismatch, "{} was measured with {} = {}, not {}; choose another --out",
                 path_, condition, held->second, value);
}

Status Journal::add(Trial trial) {
  trial.sitting = sitting_;
  GANGLION_TRY(append(trial.json()));
  records_.add(std::move(trial));
  return {};
}

}  // namespace ganglion::study
