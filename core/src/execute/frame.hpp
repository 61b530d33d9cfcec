#pragma once

#include <cstddef>
#include <deque>
#include <span>
#include <vector>

#include "call/direct_body.hpp"
#include "compile/growth.hpp"
#include "compile/plan.hpp"
#include "execute/subgraphs.hpp"

namespace tenon::detail {

/// What one run of a plan needs for itself. Every kernel's call is laid out in advance, so a step
/// costs one indirect call, and a later run only points the frame at its own tensors.
class Frame {
 public:
  Frame(const Plan& plan, Subgraphs& subgraphs);

  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;
  ~Frame();

  /// The tensors of one run.
  struct Ports {
    /// Each has the room that the schedule asks for.
    std::span<const Tensor> inputs;

    /// Empty, or per output a tensor to write it into or an absent one.
    std::span<const Tensor> targets = {};

    /// The outputs that a session keeps. Such a one may have any strides, and may lie in the memory
    /// of its input.
    std::span<const StatePlaces> kept = {};
  };

  /// After a failure the frame must not run again.
  std::vector<Tensor> run(const Ports& ports, std::byte* arena, const RunOptions& options);

 private:
  DirectBody* add_direct_body(const Schedule::Step& step);
  void use_arena(std::byte* arena);
  void point(Schedule::Id buffer, void* memory);
  void hold(Schedule::Id buffer, Tensor tensor);
  void take_inputs(std::span<const Tensor> inputs);
  void make_results(std::span<const Tensor> inputs, std::span<const Tensor> targets);
  std::vector<Tensor> collect_outputs(const Ports& ports);

  /// An operand in the arena or in a constant gives a tensor that only borrows its memory.
  [[nodiscard]] Tensor tensor_of(Schedule::Id id) const;

  void run_steps();
  void run_steps_watched(const RunOptions& options);
  void report_step(size_t index, std::chrono::nanoseconds time, const RunOptions& options) const;
  void run_step(size_t index);
  void run_append(const Schedule::Step& step);
  void run_call(const Schedule::Step& step);
  [[noreturn]] void rethrow_in_step(size_t index) const;

  /// Tells whether the steps ran as a recording.
  bool try_replay();

  /// Tells whether they ran in batches, which is for a device that has those.
  bool try_batches();

  void record();
  void use_stream(void* stream);
  void forget_recording();

  const Plan& plan_;
  const Schedule& schedule_;
  Subgraphs& subgraphs_;
  Cancellation cancellation_;
  std::byte* arena_ = nullptr;

  /// The options of the run in progress, if it has an `on_step`.
  const RunOptions* profiled_ = nullptr;

  std::vector<TenonTensor> headers_;
  std::vector<TenonTensor*> header_pointers_;
  std::vector<TenonOperands> operands_;
  std::deque<KernelCall> calls_;
  std::vector<DirectBody> bodies_;
  std::vector<KernelCall*> calls_by_step_;

  /// Per step, the one thing that it has to do; or neither, if there is more.
  struct Shortcut {
    DirectBody* body;
    KernelCall* call;
  };
  std::vector<Shortcut> shortcuts_;

  /// Per buffer, and the buffers that are not in the arena.
  std::vector<Tensor> held_;
  std::vector<Schedule::Id> holders_;

  void* recording_ = nullptr;
  void* recording_stream_ = nullptr;
  bool has_run_ = false;
  bool may_record_;
};

}  // namespace tenon::detail
