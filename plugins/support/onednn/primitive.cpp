#include "onednn/primitive.hpp"

#include <new>
#include <oneapi/dnnl/dnnl_threadpool.hpp>
#include <string>
#include <tenon/sdk/strided_loop.hpp>
#include <unordered_map>
#include <vector>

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
    threads_.parallel_for(count, 1, [&](int64_t begin, int64_t end) {
      const TaskScope scope;
      for (int64_t index = begin; index < end; ++index) {
        task(static_cast<int>(index), count);
      }
    });
  }

 private:
  struct TaskScope {
    TaskScope() { in_task = true; }
    ~TaskScope() { in_task = was_in_task; }

    bool was_in_task = in_task;
  };

  static inline thread_local bool in_task = false;

  Threads threads_;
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

/// Names a packed form. oneDNN picks another layout for the same weights when other sizes change.
std::string packing_key(const Weights& weights, const dnnl::memory::desc& packed) {
  return to_text("onednn ", tuple_text(weights.shape), tuple_text(weights.strides),
                 tuple_text(packed.get_padded_dims()), tuple_text(packed.get_strides()),
                 tuple_text(packed.get_inner_blks()), tuple_text(packed.get_inner_idxs()));
}

}  // namespace

dnnl::memory::desc layout(Ints shape, Ints strides) {
  return {dnnl::memory::dims(shape.begin(), shape.end()), dnnl::memory::data_type::f32,
          dnnl::memory::dims(strides.begin(), strides.end())};
}

dnnl::memory::desc any_layout(Ints shape) {
  return {dnnl::memory::dims(shape.begin(), shape.end()), dnnl::memory::data_type::f32,
          dnnl::memory::format_tag::any};
}

// oneDNN rejects strides that repeat or reverse elements, so odd views go through a dense copy.
Primitive::Packer::Packer(const Weights& weights, const dnnl::memory::desc& packed)
    : weights_(weights),
      gathers_(!is_dense(weights.shape, weights.strides)),
      source_layout_(layout(weights.shape, dense_strides(weights.shape))),
      packed_layout_(packed),
      reorder_(dnnl::reorder::primitive_desc(engine(), source_layout_, engine(), packed)) {}

void Primitive::Packer::pack(const TensorView& source, void* packed, Threads threads) const {
  std::vector<float> dense;
  if (gathers_) {
    dense.resize(product(weights_.shape));
    const Extents strides = dense_strides(weights_.shape);
    copy_tensor({DType::float32, weights_.shape, weights_.strides, source.data()},
                {DType::float32, weights_.shape, strides, dense.data()}, threads);
  }

  const float* elements = gathers_ ? dense.data() : source.data<float>();
  execute(reorder_, threads,
          {{DNNL_ARG_FROM, wrap(source_layout_, elements)},
           {DNNL_ARG_TO, wrap(packed_layout_, packed)}});
}

Primitive::Primitive(PrepareContext& ctx, const Describe& describe,
                     const std::optional<Weights>& weights) {
  // A primitive keeps the thread count that its creating thread has set.
  dnnl_threadpool_interop_set_max_concurrency(ctx.threads().count());

  try {
    dnnl::primitive_attr attributes;
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    descriptor_ = describe(engine(), attributes);
    primitive_ = dnnl::primitive(descriptor_);
    scratchpad_bytes_ = aligned_bytes(descriptor_.scratchpad_desc());
    workspace_bytes_ = scratchpad_bytes_;
    if (weights) {
      prepare_weights(ctx, *weights);
    }
  } catch (const dnnl::error& error) {
    if (error.status == dnnl_unimplemented || error.status == dnnl_invalid_arguments) {
      ctx.log(LogLevel::debug, to_text("oneDNN declines: ", error.what()));
      decline();
    }
    translate(error);
  }

  ctx.request_workspace(workspace_bytes_);
  ctx.log(LogLevel::debug, to_text("oneDNN runs ", descriptor_.impl_info_str()));
}

void Primitive::prepare_weights(PrepareContext& ctx, const Weights& weights) {
  const dnnl::memory::desc packed = descriptor_.weights_desc();
  if (!ctx.is_constant(weights.input)) {
    run_time_packer_.emplace(weights, packed);
    workspace_bytes_ += aligned_bytes(packed);
    return;
  }

  packed_weights_ = ctx.pack(weights.input, packing_key(weights, packed), aligned_bytes(packed),
                             [&](const TensorView& constant, void* memory) {
                               Packer(weights, packed).pack(constant, memory, ctx.threads());
                             });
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
    bind(DNNL_ARG_SCRATCHPAD, scratchpad_bytes_ > 0 ? ctx.workspace() : nullptr);
    bind(DNNL_ARG_WEIGHTS, packed_weights_);
    if (run_time_packer_) {
      std::byte* packed = ctx.workspace() + scratchpad_bytes_;
      run_time_packer_->pack(ctx.input(run_time_packer_->input()), packed, ctx.threads());
      bind(DNNL_ARG_WEIGHTS, packed);
    }

    execute(primitive_, ctx.threads(), arguments);
  } catch (const dnnl::error& error) {
    translate(error);
  }
}

}  // namespace tenon::onednn
