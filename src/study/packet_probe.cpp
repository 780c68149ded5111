#include "study/packet_probe.h"

#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <thread>

#include "base/descriptor.h"
#include "base/stopwatch.h"

namespace ganglion::study {
namespace {

using Datagram = std::array<double, 8>;  // The first is when it was sent.

constexpr double kTick = 1e-3;
constexpr double kLongestBurst = 2 * kTick;

// Each is connected to the other, so nothing else can reach them.
Status join_on_loopback(const std::array<Descriptor, 2>& ends) {
  std::array<sockaddr_in, 2> addresses{};
  const auto generic = [&](size_t end) { return reinterpret_cast<sockaddr*>(&addresses.at(end)); };
  socklen_t length = sizeof(sockaddr_in);
  for (size_t end = 0; end < 2; ++end) {
    addresses.at(end) = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    if (bind(ends.at(end).get(), generic(end), length) != 0 ||
        getsockname(ends.at(end).get(), generic(end), &length) != 0) {
      return errno_failure("cannot open a socket on loopback");
    }
  }
  if (connect(ends[0].get(), generic(1), length) == 0 &&
      connect(ends[1].get(), generic(0), length) == 0) {
    return {};
  }
  return errno_failure("cannot connect on loopback");
}

// The sender stands for the wire. It runs ahead of other threads where that is allowed, and does
// not make up for a stall, since the burst would overflow the socket by itself.
uint64_t send_evenly(int socket, double rate, const Stopwatch& watch,
                     const std::atomic<bool>& is_sending) {
  const sched_param lowest_real_time{1};
  pthread_setschedparam(pthread_self(), SCHED_FIFO, &lowest_real_time);
  uint64_t sent = 0;
  double owed = 1;
  double last = watch.seconds();
  do {
    const double now = watch.seconds();
    owed += rate * std::min(now - last, kLongestBurst);
    last = now;
    while (owed >= 1) {
      const Datagram datagram{watch.seconds()};
      sent += send(socket, datagram.data(), sizeof datagram, MSG_DONTWAIT) > 0 ? 1 : 0;
      owed -= 1;
    }
    std::this_thread::sleep_for(std::chrono::duration<double>(kTick));
  } while (is_sending);
  return sent;
}

}  // namespace

Result<Delivery> with_traffic(size_t packets_per_second, const std::function<void()>& work,
                              const std::function<void()>& after_each_read) {
  std::array<Descriptor, 2> ends;
  for (Descriptor& end : ends) end = Descriptor(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  GANGLION_TRY(join_on_loopback(ends));
  Delivery delivery;
  const Stopwatch watch;
  std::atomic<bool> is_sending = true;
  std::atomic<bool> is_all_sent = false;
  std::thread reader([&] {
    for (bool is_last = false; !is_last;) {
      is_last = is_all_sent;
      pollfd readable{ends[1].get(), POLLIN};
      poll(&readable, 1, 20);
      for (Datagram got{}; recv(ends[1].get(), got.data(), sizeof got, MSG_DONTWAIT) > 0;) {
        ++delivery.received;
        delivery.longest_delay = std::max(delivery.longest_delay, watch.seconds() - got[0]);
        if (after_each_read) after_each_read();
      }
    }
  });
  std::thread sender([&] {
    delivery.sent =
        send_evenly(ends[0].get(), static_cast<double>(packets_per_second), watch, is_sending);
    delivery.seconds = watch.seconds();
    is_all_sent = true;
  });
  work();
  is_sending = false;
  sender.join();
  reader.join();
  if (delivery.sent == 0) return failure(Code::kSystem, "cannot send on loopback");
  return delivery;
}

}  // namespace ganglion::study
