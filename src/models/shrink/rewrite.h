#pragma once

#include "llm/format/gguf_writer.h"
#include "llm/thread_pool.h"
#include "models/progress.h"
#include "models/shrink/edits.h"

namespace ganglion::models {

// Streams the edited model to `sink` as a standard GGUF file, holding one tensor at a time. The
// same input always gives the same bytes. Fails before writing if the edits do not fit.
Status rewrite(const llm::Model& model, const Edits& edits, llm::ThreadPool& pool,
               const llm::ByteSink& sink, const Progress& progress = ignore_progress);

}  // namespace ganglion::models
