// How a frame records its steps on a device that can replay them.

#include <utility>

#include "execute/frame.hpp"

namespace tenon::detail {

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
