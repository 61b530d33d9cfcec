// How a frame hands a device many steps at once: as a recording, or else in batches.

#include <utility>

#include "execute/frame.hpp"

namespace tenon::detail {
namespace {

/// A device's batch on the calling thread, which is open only when asked.
class Batch {
 public:
  explicit Batch(DeviceState& device) : device_(device) {}
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;

  ~Batch() {
    try {
      close();
    } catch (...) {  // NOLINT(bugprone-empty-catch): it is open only if another error is leaving.
    }
  }

  void open(int64_t place) {
    is_open_ = is_open_ || device_.call(&TenonStreamInterface::begin_batch, place);
  }

  void close() {
    if (std::exchange(is_open_, false)) {
      device_.call(&TenonStreamInterface::end_batch);
    }
  }

 private:
  DeviceState& device_;
  bool is_open_ = false;
};

/// Whether all of a step's work passes through its device, which can then put it off.
bool joins_batches(const Plan& plan, const Schedule::Step& step) {
  if (step.kind != Schedule::Step::Kind::kernel) {
    return step.kind != Schedule::Step::Kind::call;
  }
  const PluginState& plugin = plan.kernel(step)->plugin();
  return plugin.manifest.joins_batches;
}

}  // namespace

bool Frame::try_batches() {
  if (!schedule_.device.has_batches() || schedule_.mode != Mode::compiled) {
    return false;
  }

  Batch batch(schedule_.device);
  for (int64_t index = 0; index < std::ssize(schedule_.steps); ++index) {
    cancellation_.check();
    try {
      if (joins_batches(plan_, schedule_.steps[index])) {
        batch.open(index);
      } else {
        batch.close();
      }
      run_step(index);
    } catch (...) {
      rethrow_in_step(index);
    }
  }
  batch.close();
  return true;
}

bool Frame::try_replay() {
  // The first run is an ordinary one, in which libraries may still allocate and tune.
  if (recording_ == nullptr && may_record_ && has_run_) {
    record();
  }
  return recording_ != nullptr && schedule_.device.call(&TenonDeviceDef::replay, recording_);
}

void Frame::record() {
  DeviceState& device = schedule_.device;
  void* stream = nullptr;
  if (!device.call(&TenonDeviceDef::begin_recording, &stream)) {
    may_record_ = false;
    return;
  }

  use_stream(stream);
  try {
    run_steps();
  } catch (const Error&) {
    // If the step fails outside a recording too, the ordinary run reports it.
    may_record_ = false;
  }
  use_stream(nullptr);

  if (!device.call(&TenonDeviceDef::end_recording, stream, &recording_)) {
    recording_ = nullptr;
    may_record_ = false;
  }
  if (!may_record_) {
    forget_recording();
  }
}

void Frame::use_stream(void* stream) {
  recording_stream_ = stream;
  for (KernelCall& call : calls_) {
    call.stream = stream != nullptr ? stream : schedule_.device.stream();
  }
}

void Frame::forget_recording() {
  if (recording_ != nullptr) {
    schedule_.device.call(&TenonDeviceDef::release_recording, std::exchange(recording_, nullptr));
  }
}

}  // namespace tenon::detail
