// Streams and events. Like all that calls CANN, they are used while their NPU is selected.
#pragma once

#include <atomic>
#include <list>
#include <map>
#include <mutex>

#include "device/ascend/cann.h"

namespace mindcore::ascend {

// Orders all queuing of work and all freeing of memory.
uint64_t next_tick();

class Event {
 public:
  explicit Event(bool is_timed = false);
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event();

  void record(Handle stream);
  void make_wait(Handle stream) const;
  bool is_done() const;
  void synchronize() const;
  double milliseconds_since(const Event& start) const;

 private:
  Handle handle_ = nullptr;
  std::atomic<bool> is_recorded_ = false;
};

// It lasts as long as the process.
class Stream {
 public:
  Stream();

  Handle handle() const { return handle_; }
  // Call it after queuing work, and before its buffers are freed.
  void note_work() { last_work_ = next_tick(); }
  // Their buffers are freed only after a stream that computes has waited for them.
  void note_collectives() { carries_collectives_ = true; }
  bool is_done() const;
  void synchronize() const;
  // Returns when the copy is done.
  void copy_with_host(void* to, const void* from, size_t bytes, int kind) const;

 private:
  friend class Streams;

  Handle handle_ = nullptr;
  Event progress_;
  std::atomic<uint64_t> last_work_ = 0;
  std::atomic<bool> carries_collectives_ = false;
  std::map<const Stream*, uint64_t> waited_until_;
};

// The streams of one NPU.
class Streams {
 public:
  // The default stream, for null.
  Stream& find(McStream stream);
  McStream create();
  void destroy(McStream stream);
  // Puts the stream's later work behind what the others had been given by that tick.
  void catch_up(Stream& stream, uint64_t tick);

 private:
  std::mutex mutex_;
  std::list<Stream> all_ = std::list<Stream>(1);
  Stream& default_ = all_.front();
  std::vector<Stream*> unused_;
};

}  // namespace mindcore::ascend
