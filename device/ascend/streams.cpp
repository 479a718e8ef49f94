#include "device/ascend/streams.h"

namespace mindcore::ascend {

uint64_t next_tick() {
  static std::atomic<uint64_t> clock = 0;
  return ++clock;
}

Event::Event(bool is_timed) {
  const uint32_t flags = kEventForStreams | (is_timed ? kEventForTiming : kEventForProgress);
  check(acl().create_event(&handle_, flags), "create an event");
}

Event::~Event() {
  guarded([&] { acl().destroy_event(handle_); });
}

void Event::record(Handle stream) {
  check(acl().record_event(handle_, stream), "record an event");
  is_recorded_ = true;
}

void Event::make_wait(Handle stream) const {
  if (is_recorded_) check(acl().wait_for_event(stream, handle_), "make a stream wait");
}

bool Event::is_done() const {
  int status = kEventComplete;
  if (is_recorded_) check(acl().query_event(handle_, &status), "ask whether an event is done");
  return status == kEventComplete;
}

void Event::synchronize() const {
  if (is_recorded_) check(acl().synchronize_event(handle_), "wait for an event");
}

double Event::milliseconds_since(const Event& start) const {
  float elapsed = 0;
  check(acl().elapsed_milliseconds(&elapsed, start.handle_, handle_), "time two events");
  return elapsed;
}

Stream::Stream() { check(acl().create_stream(&handle_), "create a stream"); }

bool Stream::is_done() const {
  int status = kStreamComplete;
  check(acl().query_stream(handle_, &status), "ask whether a stream is done");
  return status == kStreamComplete;
}

void Stream::synchronize() const { check(acl().synchronize_stream(handle_), "wait for a stream"); }

void Stream::copy_with_host(void* to, const void* from, size_t bytes, int kind) const {
  if (bytes > 0) check(acl().copy(to, bytes, from, bytes, kind, handle_), "copy memory");
  synchronize();
}

Stream& Streams::find(McStream stream) {
  return stream == nullptr ? default_ : *reinterpret_cast<Stream*>(stream);
}

McStream Streams::create() {
  const std::lock_guard lock(mutex_);
  if (unused_.empty()) return reinterpret_cast<McStream>(&all_.emplace_back());
  Stream* stream = unused_.back();
  unused_.pop_back();
  stream->carries_collectives_ = false;
  return reinterpret_cast<McStream>(stream);
}

void Streams::destroy(McStream stream) {
  const std::lock_guard lock(mutex_);
  unused_.push_back(&find(stream));
}

void Streams::catch_up(Stream& stream, uint64_t tick) {
  const std::lock_guard lock(mutex_);
  for (Stream& other : all_) {
    if (&other == &stream || other.carries_collectives_) continue;
    uint64_t& waited_until = stream.waited_until_[&other];
    if (waited_until >= std::min<uint64_t>(tick, other.last_work_)) continue;
    const uint64_t now = next_tick();
    other.progress_.record(other.handle_);
    other.progress_.make_wait(stream.handle_);
    waited_until = now;
  }
}

}  // namespace mindcore::ascend
