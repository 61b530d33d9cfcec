#include "onednn/primitive.hpp"

#include <exception>
#include <new>
#include <oneapi/dnnl/dnnl_threadpool.hpp>
#include <unordered_map>

namespace tenon::onednn {

using namespace sdk;

namespace {

/// The threads of a context, as oneDNN wants to see them.
class BorrowedPool final : public dnnl::threadpool_interop::threadpool_iface {
 public:
  explicit BorrowedPool(Threads threads) : threads_(threads) {}

  [[nodiscard]] int get_num_threads() const override { return threads_.count(); }
  [[nodiscard]] bool get_in_parallel() const override { return in_task; }
  [[nodiscard]] uint64_t get_flags() const override { return 0; }
  void wait() override {}

  void parallel_for(int count, const std::function<void(int, int)>& task) override {
    const auto run_tasks = [&](int64_t begin, int64_t end) {
      const TaskScope scope;
      for (int64_t index = begin; index < end; ++index) {
        task(static_cast<int>(index), count);
      }
    };

    // An exception that passed through oneDNN would leave it with a pointer to this pool.
    try {
      if (failure_ == nullptr) {
        threads_.parallel_for(count, 1, run_tasks);
      }
    } catch (...) {
      failure_ = std::current_exception();
    }
  }

  /// Throws what ended a loop, such as a cancellation. No later loop has run.
  void rethrow_failure() const {
    if (failure_ != nullptr) {
      std::rethrow_exception(failure_);
    }
  }

 private:
  struct TaskScope {
    TaskScope() { in_task = true; }
    ~TaskScope() { in_task = was_in_task; }

    bool was_in_task = in_task;
  };

  static inline thread_local bool in_task = false;

  Threads threads_;
  std::exception_ptr failure_;
};

// Never destroyed, as a host's static objects may still hold kernels at exit.
const dnnl::engine& engine() {
  static const auto* const cpu = new dnnl::engine(dnnl::engine::kind::cpu, 0);
  return *cpu;
}

dnnl::memory wrap(const dnnl::memory::desc& description, const void* data) {
  return {description, engine(), const_cast<void*>(data)};
}

void execute(const dnnl::primitive& primitive, Threads threads,
             const std::unordered_map<int, dnnl::memory>& arguments) {
  BorrowedPool pool(threads);
  dnnl::stream stream = dnnl::threadpool_interop::make_stream(engine(), &pool);
  primitive.execute(stream, arguments);
  stream.wait();
  pool.rethrow_failure();
}

[[noreturn]] void translate(const dnnl::error& error) {
  if (error.status == dnnl_out_of_memory) {
    throw std::bad_alloc();
  }
  throw Failure(TENON_PLUGIN_FAULT, to_text("oneDNN: ", error.what()));
}

int64_t aligned_bytes(const dnnl::memory::desc& description) {
  const auto bytes = static_cast<int64_t>(description.get_size());
  return (bytes + TENON_ALIGNMENT - 1) / TENON_ALIGNMENT * TENON_ALIGNMENT;
}

dnnl::memory::desc dense_layout(Ints shape) {
  const Extents strides = dense_strides(shape);
  return {dnnl::memory::dims(shape.begin(), shape.end()), dnnl::memory::data_type::f32,
          dnnl::memory::dims(strides.begin(), strides.end())};
}

}  // namespace

dnnl::memory::desc any_layout(Ints shape) {
  return {dnnl::memory::dims(shape.begin(), shape.end()), dnnl::memory::data_type::f32,
          dnnl::memory::format_tag::any};
}

Primitive::Primitive(PrepareContext& ctx, const Describe& describe, Ints weights) {
  // A primitive keeps the thread count that its creating thread has set.
  dnnl_threadpool_interop_set_max_concurrency(ctx.threads().count());

  try {
    dnnl::primitive_attr attributes;
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    descriptor_ = describe(engine(), attributes);
    primitive_ = dnnl::primitive(descriptor_);
    if (const int64_t bytes = aligned_bytes(descriptor_.scratchpad_desc()); bytes > 0) {
      scratchpad_ = WorkspaceBuffer<>(ctx, bytes);
    }

    dense_layout_ = dense_layout(weights);
    packed_layout_ = descriptor_.diff_weights_desc();
    packed_ = WorkspaceBuffer<>(ctx, aligned_bytes(packed_layout_));
    unpack_ = dnnl::reorder(
        dnnl::reorder::primitive_desc(engine(), packed_layout_, engine(), dense_layout_));
  } catch (const dnnl::error& error) {
    if (error.status == dnnl_unimplemented || error.status == dnnl_invalid_arguments) {
      ctx.log(LogLevel::debug, to_text("oneDNN declines: ", error.what()));
      decline();
    }
    translate(error);
  }

  ctx.log(LogLevel::debug, to_text("oneDNN runs ", descriptor_.impl_info_str()));
}

void Primitive::run(KernelContext& ctx, std::initializer_list<Binding> bindings) const {
  try {
    std::unordered_map<int, dnnl::memory> arguments;
    const auto bind = [&](int argument, const void* data) {
      if (data != nullptr) {
        arguments[argument] = wrap(descriptor_.query_md(dnnl::query::exec_arg_md, argument), data);
      }
    };

    for (const Binding& binding : bindings) {
      bind(binding.argument, binding.data);
    }
    bind(DNNL_ARG_SCRATCHPAD, scratchpad_.data(ctx));

    bind(DNNL_ARG_DIFF_WEIGHTS, packed_.data(ctx));
    execute(primitive_, ctx.threads(), arguments);

    execute(unpack_, ctx.threads(),
            {{DNNL_ARG_FROM, wrap(packed_layout_, packed_.data(ctx))},
             {DNNL_ARG_TO, wrap(dense_layout_, ctx.output(0).data())}});
  } catch (const dnnl::error& error) {
    translate(error);
  }
}

}  // namespace tenon::onednn
