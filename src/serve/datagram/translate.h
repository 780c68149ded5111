#pragma once

#include "serve/datagram/protocol/message.h"
#include "serve/service.h"

namespace ganglion::datagram {

serve::Request request_for(Question question);

// Leaves out the first `streamed` bytes of the text, which have gone ahead.
Response response_for(const serve::Reply& reply, size_t streamed);

}  // namespace ganglion::datagram
