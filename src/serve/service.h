#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "serve/request.h"

namespace ganglion::serve {

using Clock = std::chrono::steady_clock;
constexpr Clock::time_point kNoDeadline = Clock::time_point::max();

// A higher one overtakes a lower at the next step, and takes its place in a full queue.
enum class Priority : uint8_t { kBackground, kNormal, kDecision };

enum class Ending : uint8_t {
  kAnswered,
  kBusy,     // The queue was full, the wait too long, or the service is stopping. Try again.
  kExpired,  // The deadline passed.
  kFailed,   // The request or the model is at fault.
};

enum class Source : uint8_t { kComputed, kMerged, kCached };

struct Reply {
  Ending ending = Ending::kAnswered;
  Status status;                         // Says why, unless it was answered.
  std::shared_ptr<const Answer> answer;  // Null unless it was.
  Source source = Source::kComputed;
  Seconds retry_after{};  // For kBusy.
};

// They run one at a time, on a thread of the service or inside submit(), and hold up inference
// while they do. So they must be quick, and must not call the service.
struct Callbacks {
  std::function<void(const Piece&)> on_piece;  // May be empty.
  std::function<void(const Reply&)> on_reply;  // Once and last, unless the job is cancelled.
};

// Names a submitted request.
using Job = uint64_t;

// Answers requests for every front end, from one queue and one pool of models. Thread-safe.
// schedule/scheduler.h starts one.
class Service {
 public:
  virtual ~Service() = default;

  // Never waits for inference. A cached answer, a full queue and an unknown model are reported on
  // the caller's thread before this returns. Work that is unfinished at `deadline` is dropped.
  virtual Job submit(Request request, Priority priority, Clock::time_point deadline,
                     Callbacks callbacks) = 0;

  // No callback of the job runs after this returns, and its work stops at the next step unless
  // another job shares it. Harmless for a job that has ended.
  virtual void cancel(Job job) = 0;
};

}  // namespace ganglion::serve
