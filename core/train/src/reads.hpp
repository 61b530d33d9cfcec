/// How the rest of the library reports to the Closure whose code is running.
#pragma once

#include <memory>
#include <tenon/core/tracing.hpp>

namespace tenon::train {

struct Reads;
struct Stored;

/// Notes that the code has read a parameter's real value.
void note_read(const std::shared_ptr<const Stored>& parameter);

/// Refuses what would happen once, and not in each run of the graph.
void refuse_if_tracing(const char* action);

/// While it lives, what this thread does is no part of the traced code.
class Untraced {
 public:
  Untraced();
  Untraced(const Untraced&) = delete;
  Untraced& operator=(const Untraced&) = delete;
  ~Untraced();

 private:
  TracingScope suspension_;
  Reads* outer_;
};

}  // namespace tenon::train
