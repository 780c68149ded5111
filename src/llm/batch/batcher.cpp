#include "llm/batch/batcher.h"

#include <algorithm>

#include "llm/batch/job.h"
#include "llm/format/layout.h"

namespace ganglion::llm {
namespace {

// Up to this many pending tokens count as decoding, which prompts never hold up.
constexpr size_t kDecodingTokens = 8;
// A task waits for another to compute their common prefix if that saves it more than this.
constexpr size_t kWorthWaitingFor = 16;

struct Entry {
  Batcher::Ticket ticket;
  size_t prompt_tokens;
  Task task;
  std::unique_ptr<Job> job;
  PrefixTree::Path path;
  bool is_started = false;
  bool is_placed = false;
  std::optional<size_t> reused;
  Status status;

  size_t pending() const { return job->tokens().size() - path.length; }
  std::span<const Token> reusable() const { return job->tokens().first(job->first_wanted()); }
  bool is_over() const { return !status.ok() || (is_started && job->is_finished()); }
};

}  // namespace

class Batcher::State {
 public:
  explicit State(std::unique_ptr<Runner> made) : runner(std::move(made)), tree_(runner->tree) {
    tokens_.reserve(runner->options.batch);
    runs_.reserve(kMaxRunning);
    running_.reserve(kMaxRunning);
    waiting_rows_.reserve(Workspace::kMaxLogitRows);
  }

  Result<Ticket> add(Task task) {
    if (entries.size() == kMaxTasks)
      return failure(Code::kSystem, "the model already has {} tasks", kMaxTasks);
    // The job refers into the task, so the entry must not move.
    auto entry = std::make_unique<Entry>(Entry{next_ticket_, task.prompt.size(), std::move(task)});
    GANGLION_ASSIGN(entry->job, Job::create(entry->task, *runner));
    const auto lower = std::find_if(entries.begin(), entries.end(), [&](const auto& other) {
      return other->task.priority < entry->task.priority;
    });
    entries.insert(lower, std::move(entry));
    return next_ticket_++;
  }

  void cancel(Ticket ticket) {
    const auto found = std::find_if(entries.begin(), entries.end(),
                                    [&](const auto& entry) { return entry->ticket == ticket; });
    if (found == entries.end()) return;
    tree_.release((*found)->path);
    entries.erase(found);
  }

  void step() {
    choose_running();
    if (!running_.empty()) {
      Entry& first = *running_.front();
      const bool may_guess = running_.size() == 1 && first.pending() == 1;
      if (may_guess) guess(first);
      compose_runs();
      runner->transformer.forward(runs_);
      deliver_outputs();
      if (may_guess) first.job->settle();
      commit_runs();
    }
    retire();
  }

  const std::unique_ptr<Runner> runner;
  std::vector<std::unique_ptr<Entry>> entries;  // By rank: priority, then arrival.
  Counters counters;

 private:
  struct WaitingRow {
    Entry* entry;
    size_t position;
    size_t row;
  };

  // The tasks of the highest priority that have room in the cache, as far as a step has places.
  void choose_running() {
    running_.clear();
    bool is_full = false;  // Then no task is placed ahead of the one that found it so.
    for (const auto& entry : entries) {
      if (entry->task.priority < entries.front()->task.priority || running_.size() == kMaxRunning)
        break;
      if (!entry->is_placed && is_full) continue;
      if (!std::exchange(entry->is_started, true)) entry->job->start();
      if (entry->is_over() || (!entry->is_placed && awaits_prefix(*entry))) continue;
      if (make_room(*entry)) {
        running_.push_back(entry.get());
      } else {
        is_full = true;
      }
    }
  }

  bool awaits_prefix(const Entry& entry) const {
    const size_t cached = tree_.match(entry.reusable()).tokens;
    return std::any_of(running_.begin(), running_.end(), [&](const Entry* other) {
      return common_prefix(entry.reusable(), other->job->tokens()) >
             std::max(cached, other->path.length) + kWorthWaitingFor;
    });
  }

  // Takes room from the tasks that rank after this one, and at last gives up its own.
  bool make_room(Entry& entry) {
    for (auto last = entries.rbegin(); !try_to_fit(entry); ++last) {
      if (std::exchange((*last)->is_placed, false)) {
        tree_.release((*last)->path);
        ++counters.preemptions;
      }
      if (last->get() == &entry) return false;
    }
    return true;
  }

  bool try_to_fit(Entry& entry) {
    const size_t length = entry.job->tokens().size();
    if (!entry.is_placed) {
      const size_t shared = tree_.match(entry.reusable()).blocks_in_use;
      if (divide_up(length, kPageTokens) > shared + tree_.available()) return false;
      tree_.attach(entry.path, entry.reusable());
      entry.is_placed = true;
      if (!entry.reused) {
        entry.reused = std::min(entry.path.length, entry.prompt_tokens);
        counters.reused_tokens += *entry.reused;
      }
    }
    return tree_.reserve(entry.path, length);
  }

  void guess(Entry& entry) {
    const size_t room = (entry.path.blocks.size() + tree_.available()) * kPageTokens;
    const size_t rows = std::min(runner->options.batch, Workspace::kMaxLogitRows);
    entry.job->guess(std::min(rows - 1, room - entry.job->tokens().size()));
    (void)tree_.reserve(entry.path, entry.job->tokens().size());
  }

  // Prompts take turns by age and by shortness, so a long one neither starves nor blocks.
  void compose_runs() {
    const bool by_age = counters.steps++ % 2 == 0;
    const auto order = [&](const Entry* entry) {
      const bool is_decoding = entry->pending() <= kDecodingTokens;
      return std::tuple(!is_decoding, is_decoding || by_age ? 0 : entry->pending(), entry->ticket);
    };
    std::sort(running_.begin(), running_.end(),
              [&](const Entry* a, const Entry* b) { return order(a) < order(b); });
    const bool is_awaited = running_.size() > 1 && running_.front()->pending() <= kDecodingTokens;
    const size_t most = divide_up(runner->options.batch, is_awaited ? 2 : 1);
    tokens_.clear();
    runs_.clear();
    for (const Entry* entry : running_) {
      if (tokens_.size() == most) break;
      const size_t start = entry->path.length;
      const size_t count = next_batch_size(entry->pending(), most - tokens_.size());
      // A copy, since a job changes its tokens as it takes outputs.
      const auto tokens = entry->job->tokens().subspan(start, count);
      tokens_.insert(tokens_.end(), tokens.begin(), tokens.end());
      runs_.push_back({std::span(tokens_).last(count), start, entry->path.blocks,
                       start + count - std::min(entry->job->first_wanted(), start + count)});
    }
    counters.computed_tokens += tokens_.size();
  }

  void deliver_outputs() {
    size_t row = 0;
    for (size_t index = 0; index < runs_.size(); ++index) {
      Entry& entry = *running_[index];
      const Run& run = runs_[index];
      const bool needs_logits = run.wanted > 0 && entry.job->needs_logits();
      const size_t end = run.position + run.tokens.size();
      for (size_t position = end - run.wanted; position < end; ++position, ++row) {
        if (needs_logits) {
          waiting_rows_.push_back({&entry, position, row});
          if (waiting_rows_.size() == Workspace::kMaxLogitRows) deliver_logits();
        } else if (entry.status.ok()) {
          entry.status = entry.job->take({position, runner->head, row});
        }
      }
    }
    if (!waiting_rows_.empty()) deliver_logits();
  }

  void deliver_logits() {
    Head& head = runner->head;
    std::array<size_t, Workspace::kMaxLogitRows> rows{};
    for (size_t i = 0; i < waiting_rows_.size(); ++i) rows[i] = waiting_rows_[i].row;
    head.compute_logits(std::span(rows).first(waiting_rows_.size()));
    for (size_t i = 0; i < waiting_rows_.size(); ++i) {
      const auto [entry, position, row] = waiting_rows_[i];
      if (entry->status.ok()) entry->status = check_finite(head.logits(i));
      if (entry->status.ok())
        entry->status = entry->job->take({position, head, row, head.logits(i)});
    }
    waiting_rows_.clear();
  }

  // Wrong guesses are left out.
  void commit_runs() {
    for (size_t index = 0; index < runs_.size(); ++index) {
      Entry& entry = *running_[index];
      const Run& run = runs_[index];
      const size_t kept = common_prefix(run.tokens, entry.job->tokens().subspan(run.position));
      tree_.commit(entry.path, run.tokens.first(kept));
    }
  }

  void retire() {
    for (auto place = entries.begin(); place != entries.end();) {
      if (!(*place)->is_over()) {
        ++place;
        continue;
      }
      const std::unique_ptr<Entry> entry = std::move(*place);
      place = entries.erase(place);
      tree_.release(entry->path);
      Result<Outcome> outcome =
          entry->status.ok() ? Result(entry->job->finish()) : Result<Outcome>(entry->status);
      if (outcome.ok()) outcome->reused_tokens = entry->reused.value_or(0);
      if (entry->task.done) entry->task.done(std::move(outcome));
    }
  }

  PrefixTree& tree_;
  Ticket next_ticket_ = 1;
  std::vector<Entry*> running_;
  std::vector<Run> runs_;  // For the first of running_.
  std::vector<Token> tokens_;
  std::vector<WaitingRow> waiting_rows_;
};

Batcher::Batcher(std::unique_ptr<State> state) : state_(std::move(state)) {}
Batcher::~Batcher() = default;

size_t Batcher::memory_needed(const Model& model, const SessionOptions& options) {
  return Runner::memory_needed(model, options);
}

Result<std::unique_ptr<Batcher>> Batcher::create(std::shared_ptr<const Model> model,
                                                 ThreadPool& pool, const SessionOptions& options) {
  GANGLION_ASSIGN(auto runner, Runner::create(std::move(model), pool, options));
  return std::unique_ptr<Batcher>(new Batcher(std::make_unique<State>(std::move(runner))));
}

Result<Batcher::Ticket> Batcher::add(Task task) { return state_->add(std::move(task)); }
void Batcher::cancel(Ticket ticket) { state_->cancel(ticket); }
void Batcher::step() { state_->step(); }
void Batcher::warm_up() { state_->runner->warm_up(true); }
void Batcher::forget_prefixes() { state_->runner->tree.forget(); }
size_t Batcher::unfinished() const { return state_->entries.size(); }
size_t Batcher::context() const { return state_->runner->options.context; }
const Model& Batcher::model() const { return *state_->runner->model; }

Batcher::Counters Batcher::counters() const {
  Counters counters = state_->counters;
  counters.evicted_blocks = state_->runner->tree.evictions();
  return counters;
}

}  // namespace ganglion::llm
